#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#include "api/verbs/arguments.hpp"

namespace mrc::verbs {

// A structure of libibverbs, with room for the fields that later releases will append.
template <class Known>
struct Extensible : Known {
  std::array<void*, 32> later_fields{};

  // Points all of a table of calls, from that offset to the end of the room, at one function.
  void fill_calls(size_t first, auto* function) {
    for (size_t at = first; at < sizeof *this; at += sizeof function)
      std::memcpy(reinterpret_cast<char*>(this) + at, &function, sizeof function);
  }
};

// The C structure that a program holds, and the way back from it to our object.
template <class Visible, class Owner>
struct Handle {
  Visible visible{};
  Owner* owner = nullptr;

  // `start` points to the structure, to its first member, or to an opaque type that stands for it.
  static Owner& owner_of(void* start) { return *given(static_cast<Handle*>(start)).owner; }
};

}  // namespace mrc::verbs
