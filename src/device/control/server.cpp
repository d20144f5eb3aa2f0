#include "device/control/server.hpp"

#include <poll.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "device/control/messages.hpp"

namespace mrc::control {
namespace {

constexpr size_t kMaxCallers = 64;
constexpr size_t kLongestRequest = 256;
constexpr size_t kMostUnsentBytes = 256 << 10;

}  // namespace

Server::Server(const Store& store, Subject& subject) : subject_(subject) {
  try {
    listener_.emplace(store);
  } catch (const Failure&) {
    return;  // that is no reason to keep a program from moving data
  }
}

void Server::serve_until(int wake) {
  for (;;) {
    const bool accepts = listener_ && callers_.size() < kMaxCallers;
    std::vector<pollfd> watched{{wake, POLLIN}, {accepts ? listener_->descriptor() : -1, POLLIN}};
    // Each answer must have gone before the next request is read.
    for (const Caller& caller : callers_)
      watched.push_back({caller.channel.descriptor(),
                         static_cast<short>(caller.channel.unsent_bytes() != 0 ? POLLOUT : POLLIN)});
    poll(watched.data(), watched.size(), -1);

    auto news = watched.begin() + 2;
    for (Caller& caller : callers_) {
      if ((news++)->revents != 0) attend(caller);
    }
    dismiss_those_gone();
    if (watched[1].revents != 0) accept_caller();
    if (watched[0].revents != 0) return;
  }
}

void Server::accept_caller() {
  if (std::optional<Channel> channel = listener_->accept()) return callers_.push_back({std::move(*channel)});
  std::this_thread::sleep_for(10ms);  // out of descriptors, the listener stays readable
}

void Server::attend(Caller& caller) {
  if (caller.channel.unsent_bytes() != 0) return caller.channel.flush();
  if (const std::optional<std::string> word = caller.channel.receive(kLongestRequest); word && !word->empty())
    caller.channel.send(answer(caller, *word).text());
}

Json Server::answer(Caller& caller, std::string_view word) {
  if (word == request::kFollow) return Json::object({{"warnings", json_list(subject_.follow())}});
  if (word == request::kCounters) return to_json(subject_.snapshot(Detail::counters));
  if (word == request::kEvs) return to_json(subject_.snapshot(Detail::evs));
  if (caller.subscription || (word != request::kAllEvents && word != request::kMaskedEvents)) return {};
  caller.subscription = word == request::kAllEvents ? Selection::all : Selection::by_event_mask;
  subject_.want_events(*caller.subscription, true);
  return Json::object({});
}

void Server::dismiss_those_gone() {
  for (auto caller = callers_.begin(); caller != callers_.end();) {
    if (!caller->channel.ended()) {
      ++caller;
      continue;
    }
    const std::optional<Selection> selection = caller->subscription;
    caller = callers_.erase(caller);
    const auto shares_it = [&](const Caller& other) { return other.subscription == selection; };
    if (selection && std::none_of(callers_.begin(), callers_.end(), shares_it))
      subject_.want_events(*selection, false);
  }
}

void Server::publish(Selection selection, std::span<const PathEvent> events, uint32_t dropped) {
  for (Caller& caller : callers_) {
    if (caller.subscription != selection) continue;
    for (PathEvent event : events) {
      if (caller.channel.unsent_bytes() > kMostUnsentBytes) {
        ++caller.dropped;
        continue;
      }
      event.dropped = std::exchange(caller.dropped, 0);
      caller.channel.send(to_json(event).text());
    }
    caller.dropped += dropped;
  }
}

}  // namespace mrc::control
