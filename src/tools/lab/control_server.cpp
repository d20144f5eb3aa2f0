#include "tools/lab/control_server.hpp"

#include "base/os/namespaces.hpp"
#include "base/os/processes.hpp"
#include "base/os/unix_socket.hpp"
#include "tools/lab/control_socket.hpp"

namespace mrc::lab {
namespace {

constexpr size_t kLongestRequest = 16 << 20;
constexpr auto kLongestLastReply = 1s;
constexpr auto kLongestFarewell = 3s;  // programs get SIGKILL well before

}  // namespace

ControlServer::ControlServer(Lab& lab, FileDescriptor socket) : lab_(lab) {
  sockets_.push_back(std::move(socket));
  // An abstract socket is seen only in its own network namespace.
  for (uint32_t nic = 0; lab.networks() && nic < lab.plan().config.topology.nics(); ++nic) {
    const InNetwork inside(lab.networks()->network(nic));
    sockets_.push_back(bind_control_socket(lab.plan().options.name));
  }
  // Callers take the process that listens for the lab.
  for (const FileDescriptor& each : sockets_) {
    if (listen(each.get(), SOMAXCONN) != 0) throw system_failure("listening on the control socket");
    listeners.push_back(each.get());
  }
}

void ControlServer::serve_until(const std::vector<int>& stops) {
  std::vector<int> watched = stops;
  watched.push_back(lab_.carrier_descriptor());
  while (awaiting_down_.empty() && !wait_for_input(stops, Time{})) {
    if (turn(watched)) lab_.apply_carrier_changes();
  }
}

std::optional<LabCaller> ControlServer::admit(Incoming call) {
  if (!peer_is_this_user(call.socket.get())) return std::nullopt;
  return LabCaller{.channel = Channel(std::move(call.socket), kLongestRequest),
                   .inside = call.listener != listeners.front()};
}

bool ControlServer::serve(LabCaller& caller) {
  const std::optional<std::string> line = caller.channel.receive_line();
  if (!line) return true;
  try {
    const Request request = decode_request(*line);
    if (request.verb == Request::Verb::down) {
      awaiting_down_.push_back(std::move(caller.channel));
      return false;
    }
    caller.channel.send_line(encode(answer(request, caller)));
  } catch (const std::exception& error) {
    caller.channel.send_line(encode(Reply::failure(error)));
  }
  return true;
}

Reply ControlServer::answer(const Request& request, LabCaller& caller) {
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
  callers.remove_if([](const LabCaller& caller) { return !caller.runs_program; });
  for (const LabCaller& caller : callers) shutdown(caller.channel.descriptor(), SHUT_WR);
  const Deadline deadline = deadline_after(kLongestFarewell);
  for (LabCaller& caller : callers) {
    while (caller.channel.receive_line(deadline)) continue;
  }
}

void ControlServer::answer_down(const std::string& reply) {
  for (Channel& caller : awaiting_down_) caller.send_line(reply, deadline_after(kLongestLastReply));
}

}  // namespace mrc::lab
