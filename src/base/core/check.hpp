#pragma once

namespace mrc {
[[noreturn]] void broken_invariant(const char* condition, const char* file, int line);
}

// Stops the program, in release builds too. For our own faults only: no packet or input may reach one.
#define MRC_CHECK(condition)                         \
  (__builtin_expect(static_cast<bool>(condition), 1) \
       ? void()                                      \
       : ::mrc::broken_invariant(#condition, __FILE__, __LINE__))
