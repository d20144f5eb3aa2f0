#pragma once

#include <chrono>

#include "base/core/time.hpp"

namespace mrc {

inline Time monotonic_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace mrc
