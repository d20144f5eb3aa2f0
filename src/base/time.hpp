#pragma once

#include <chrono>

namespace mrc {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;

// Time since an origin of the driver's choosing. Never negative, never running backwards.
using Time = Duration;

constexpr Time kNever = Time::max();

constexpr double to_seconds(Duration span) { return static_cast<double>(span.count()) * 1e-9; }

constexpr Duration scaled(Duration span, double factor) {
  return Duration{static_cast<Duration::rep>(static_cast<double>(span.count()) * factor)};
}

}  // namespace mrc
