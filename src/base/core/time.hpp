#pragma once

#include <chrono>
#include <cstdint>

namespace mrc {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;

// Time since an origin of the driver's choosing. Never negative, never running backwards.
using Time = Duration;

constexpr Time kNever = Time::max();

// Simulated time. A SACK is on an 800 Gb/s link for under 2 ns.
using Ticks = std::chrono::duration<int64_t, std::pico>;

constexpr Ticks kNoTicks = Ticks::max();

constexpr Ticks to_ticks(Time time) {
  return time < std::chrono::duration_cast<Time>(kNoTicks) ? Ticks{time} : kNoTicks;
}
constexpr Time to_time(Ticks ticks) { return std::chrono::duration_cast<Time>(ticks); }
constexpr double to_microseconds(Ticks ticks) { return static_cast<double>(ticks.count()) / 1e6; }

constexpr double to_seconds(Duration span) { return static_cast<double>(span.count()) * 1e-9; }

constexpr Duration scaled(Duration span, double factor) {
  return Duration{static_cast<Duration::rep>(static_cast<double>(span.count()) * factor)};
}

}  // namespace mrc
