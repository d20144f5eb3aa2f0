#include "tools/lab/control_server.hpp"

#include <algorithm>

#include "base/os/clock.hpp"
#include "base/os/namespaces.hpp"
#include "base/os/processes.hpp"

namespace mrc::lab {
namespace {

constexpr Duration kLongestFarewell = 3s;  // programs get SIGKILL well before

}  // namespace

ControlServer::ControlServer(Lab& lab, FileDescriptor socket) : lab_(lab) {
  sockets_.push_back(std::move(socket));
  // An abstract socket is seen only in its own network namespace.
  for (uint32_t nic = 0; lab.networks() && nic < lab.plan().config.topology.nics(); ++nic) {
    const InNetwork inside(lab.networks()->network(nic));
    sockets_.push_back(bind_control_socket(lab.plan().options.name));
  }
  for (const FileDescriptor& each : sockets_) listen_for_control(each);
}

void ControlServer::serve_until(const std::vector<int>& stops) {
  while (awaiting_down_.empty() && !wait_for_input(stops, Time{})) {
    std::vector<int> watched = stops;
    watched.push_back(lab_.carrier_descriptor());
    for (const FileDescriptor& socket : sockets_) watched.push_back(socket.get());
    for (const Caller& caller : callers_) watched.push_back(caller.channel.descriptor());
    wait_for_input(watched);
    lab_.apply_carrier_changes();
    accept_callers();
    callers_.remove_if([this](Caller& caller) { return !serve(caller); });
  }
}

void ControlServer::accept_callers() {
  for (const FileDescriptor& socket : sockets_) {
    if (std::optional<ControlChannel> channel = accept_owner(socket)) {
      callers_.push_back({.channel = std::move(*channel), .inside = &socket != &sockets_.front()});
    }
  }
}

bool ControlServer::serve(Caller& caller) {
  while (const std::optional<std::string> line = caller.channel.try_receive()) {
    Reply reply;
    try {
      const Request request = decode_request(*line);
      if (request.verb == Request::Verb::down) {
        awaiting_down_.push_back(std::move(caller.channel));
        return false;
      }
      reply = answer(request, caller);
    } catch (const std::exception& error) {
      reply = Reply::failure(error);
    }
    if (!caller.channel.send(encode(reply))) return false;
  }
  return !caller.channel.ended();
}

Reply ControlServer::answer(const Request& request, Caller& caller) {
  switch (request.verb) {
    case Request::Verb::status: return {.status = lab_.status(request.where)};
    case Request::Verb::fault: return {.changed = {lab_.inject(request)}};
    case Request::Verb::heal: return {.changed = lab_.heal(request.where)};
    case Request::Verb::routes: return {.entry = lab_.entry(request.where)};
    case Request::Verb::enter:
      if (caller.inside) throw Error("one host cannot start programs on another; do it from outside the lab");
      caller.runs_program = true;
      return {.entry = lab_.entry(request.where)};
    default: throw Error("the lab does not know that command; is it of an older mrc?");
  }
}

void ControlServer::end_programs() {
  callers_.remove_if([](const Caller& caller) { return !caller.runs_program; });
  for (const Caller& caller : callers_) caller.channel.hang_up();
  const Time deadline = monotonic_now() + kLongestFarewell;
  for (Caller& caller : callers_) {
    while (!caller.channel.ended() && wait_for_input({caller.channel.descriptor()}, deadline)) {
      caller.channel.try_receive();
    }
  }
}

void ControlServer::answer_down(const std::string& reply) const {
  for (const ControlChannel& caller : awaiting_down_) caller.send(reply);
}

}  // namespace mrc::lab
