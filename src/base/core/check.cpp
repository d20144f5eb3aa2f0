#include "base/core/check.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

namespace mrc {

void broken_invariant(const char* condition, const char* file, int line) {
  fmt::print(stderr, "mrc: internal error at {}:{}: {} does not hold\n", file, line, condition);
  std::abort();
}

}  // namespace mrc
