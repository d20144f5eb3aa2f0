#pragma once

#include <future>
#include <string>
#include <utility>

#include "softmrc/rendezvous.hpp"

namespace mrc::test {

// Both ends of a rendezvous on loopback.
struct Meeting {
  Rendezvous caller;
  Rendezvous listener;
};

inline Meeting meet(Listener& listener, const std::string& address, const RendezvousOptions& options) {
  auto accepted = std::async(std::launch::async, [&listener] { return listener.accept(); });
  Rendezvous caller = Rendezvous::dial(address, options);
  return {std::move(caller), accepted.get()};
}

inline Meeting meet(const RendezvousOptions& options = {.token = "open sesame"}) {
  Listener listener("127.0.0.1:0", options);
  return meet(listener, listener.address(), options);
}

// The message of what `action` throws, or "no failure".
template <class Action>
std::string failure_of(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no failure";
}

}  // namespace mrc::test
