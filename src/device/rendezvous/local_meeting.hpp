#pragma once

#include <future>
#include <utility>

#include "softmrc/rendezvous.hpp"

namespace mrc::device {

// Both ends of a rendezvous, for two devices of one process. The token keeps other users out.
inline std::pair<Rendezvous, Rendezvous> meet_in_process() {
  const RendezvousOptions meeting{.token = make_token()};
  Listener listener("127.0.0.1:0", meeting);
  auto calling = std::async(std::launch::async, Rendezvous::dial, listener.address(), meeting);
  Rendezvous answering = listener.accept();
  return {calling.get(), std::move(answering)};
}

}  // namespace mrc::device
