#pragma once

#include <chrono>

#include "base/time.hpp"

namespace mrc::host {

inline Time monotonic_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace mrc::host
