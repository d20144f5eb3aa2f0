#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace mrc {

// Signals belong to the program's threads.
template <class Body>
std::thread start_without_signals(Body body) {
  struct Mask {
    sigset_t before{};
    Mask() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~Mask() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const mask;
  return std::thread(std::move(body));
}

}  // namespace mrc
