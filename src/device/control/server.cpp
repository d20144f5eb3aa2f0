#include "device/control/server.hpp"

#include <algorithm>
#include <utility>

#include "base/os/unix_socket.hpp"
#include "device/control/messages.hpp"

namespace mrc::control {
namespace {

constexpr size_t kMaxCallers = 64;
constexpr size_t kLongestRequest = 256;
constexpr size_t kMostUnsentBytes = 256 << 10;

}  // namespace

Server::Server(const Store& store, Subject& subject) : SocketServer(kMaxCallers), subject_(subject) {
  try {
    listeners = {listener_.emplace(store).descriptor()};
  } catch (const Failure&) {
    return;  // that is no reason to keep a program from moving data
  }
}

void Server::serve_until(int wake) {
  while (!turn({wake})) continue;
}

std::optional<Watcher> Server::admit(Incoming call) {
  if (const uid_t user = peer_of(call.socket.get()).uid; user != geteuid() && user != 0) return std::nullopt;
  Channel channel(std::move(call.socket), kLongestRequest);
  channel.close_on_fork();
  return Watcher{std::move(channel)};
}

bool Server::serve(Watcher& caller) {
  if (const std::optional<std::string> word = caller.channel.receive_line(); word && !word->empty())
    caller.channel.send_line(answer(caller, *word).text());
  return true;
}

Json Server::answer(Watcher& caller, std::string_view word) {
  if (word == request::kFollow) return Json::object({{"warnings", json_list(subject_.follow())}});
  if (word == request::kCounters) return to_json(subject_.snapshot(Detail::counters));
  if (word == request::kEvs) return to_json(subject_.snapshot(Detail::evs));
  if (caller.subscription || (word != request::kAllEvents && word != request::kMaskedEvents)) return {};
  caller.subscription = word == request::kAllEvents ? Selection::all : Selection::by_event_mask;
  subject_.want_events(*caller.subscription, true);
  return Json::object({});
}

void Server::on_gone(Watcher& caller) {
  if (caller.subscription && std::ranges::count(callers, caller.subscription, &Watcher::subscription) == 0)
    subject_.want_events(*caller.subscription, false);
}

void Server::publish(Selection selection, std::span<const PathEvent> events, uint32_t dropped) {
  for (Watcher& caller : callers) {
    if (caller.subscription != selection) continue;
    for (PathEvent event : events) {
      if (caller.channel.unsent_bytes() > kMostUnsentBytes) {
        ++caller.dropped;
        continue;
      }
      event.dropped = std::exchange(caller.dropped, 0);
      caller.channel.send_line(to_json(event).text());
    }
    caller.dropped += dropped;
  }
}

}  // namespace mrc::control
