#pragma once

#include <pthread.h>

namespace mrc {

// How many forks lie between this process and the one that first asked. Unlike getpid() it costs no system
// call.
inline unsigned fork_depth() {
  static unsigned depth = 0;  // only a child changes it, while it has one thread
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

}  // namespace mrc
