#pragma once

#include <cstddef>

namespace mrc {

// Starts to fetch memory into the cache. Any address is safe.
inline void prefetch(const void* address, size_t size = 1) {
  for (size_t at = 0; at < size; at += 64) __builtin_prefetch(static_cast<const char*>(address) + at);
  asm volatile("");  // or GCC drops the calls of a function that does nothing else
}

}  // namespace mrc
