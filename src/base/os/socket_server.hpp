#pragma once

// The loop of every server. It is poll() and no event library: it runs in other people's programs, where it
// may keep no descriptor, signal handler or thread of its own, and must survive their forks.

#include <algorithm>
#include <cstdint>
#include <list>
#include <thread>
#include <vector>

#include "base/os/channel.hpp"
#include "base/os/socket_address.hpp"

namespace mrc {

struct Incoming {
  FileDescriptor socket;  // none if the caller has already gone
  SocketAddress peer;     // for TCP
  int listener = -1;
};

// Throws Error if this process has no room for the call.
inline Incoming accept_call(int listener) {
  Incoming call{.listener = listener};
  socklen_t size = sizeof(sockaddr_in6);
  const int socket = accept4(listener, call.peer.get(), &size, SOCK_CLOEXEC);
  if (socket < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM))
    throw system_failure("accepting a call");
  call.socket = FileDescriptor(socket);
  return call;
}

// Serves callers side by side, oldest first, so that a silent or slow one delays no other. A Caller is a
// Channel named `channel`, with whatever the server must remember about it.
template <class Caller>
class SocketServer {
 public:
  virtual ~SocketServer() = default;

 protected:
  // Callers beyond the limit wait in the kernel's queue.
  explicit SocketServer(size_t most_callers = SIZE_MAX) : most_callers_(most_callers) {}

  // Nothing turns the caller away.
  virtual std::optional<Caller> admit(Incoming call) = 0;
  // Called when it has sent something or is due, and its earlier answers have gone. Returns whether it stays.
  virtual bool serve(Caller& caller) = 0;
  // It has left `callers`.
  virtual void on_gone(Caller& /*caller*/) {}
  virtual Deadline due(const Caller& /*caller*/) const { return kNoDeadline; }
  virtual bool wants_input(const Caller& /*caller*/) const { return true; }
  // The listener stays readable, so without a pause the loop would spin.
  virtual void on_no_room(const Error& /*error*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }

  // Sleeps until there is work, and does it. Returns whether one of `others` is readable.
  bool turn(const std::vector<int>& others, Deadline deadline = kNoDeadline) {
    std::vector<pollfd> watched;
    watched.reserve(callers.size() + listeners.size() + others.size());
    for (const Caller& caller : callers) {
      const short events = caller.channel.unsent_bytes() != 0 ? POLLOUT : POLLIN;
      watched.push_back({wants_input(caller) ? caller.channel.descriptor() : -1, events});
      deadline = std::min(deadline, next_turn(caller));
    }
    for (const int listener : listeners)
      watched.push_back({callers.size() < most_callers_ ? listener : -1, POLLIN});
    for (const int other : others) watched.push_back({other, POLLIN});
    poll_until(watched, deadline);

    auto news = watched.begin();
    for (auto next = callers.begin(); next != callers.end(); ++news) {
      const auto caller = next++;
      if (news->revents != 0 || next_turn(*caller) <= Deadline::clock::now()) attend(caller);
    }
    for (const int listener : listeners) {
      if ((news++)->revents != 0) accept_from(listener);
    }
    return std::any_of(news, watched.end(), [](const pollfd& other) { return other.revents != 0; });
  }

  std::vector<int> listeners;  // non-blocking, and owned by the server that derives from this
  std::list<Caller> callers;

 private:
  Deadline next_turn(const Caller& caller) const {
    return caller.channel.has_read_ahead() && caller.channel.unsent_bytes() == 0 ? kNoWait : due(caller);
  }

  void attend(typename std::list<Caller>::iterator caller) {
    const bool is_sending = caller->channel.unsent_bytes() != 0;
    if (is_sending) caller->channel.flush();
    if ((is_sending || serve(*caller)) && !caller->channel.ended()) return;
    Caller gone = std::move(*caller);
    callers.erase(caller);
    on_gone(gone);
  }

  void accept_from(int listener) {
    try {
      Incoming call = accept_call(listener);
      if (!call.socket) return;
      if (std::optional<Caller> caller = admit(std::move(call))) callers.push_back(std::move(*caller));
    } catch (const Error& error) {
      on_no_room(error);
    }
  }

  size_t most_callers_;
};

}  // namespace mrc
