#pragma once

#include <cstdint>

namespace mrc::wire {

constexpr uint32_t kMask24 = 0xffffff;

// A packet sequence number. It wraps at 2^24, so it has a distance and no order.
enum class Psn : uint32_t {};

constexpr uint32_t value(Psn psn) { return static_cast<uint32_t>(psn); }

constexpr Psn operator+(Psn psn, int64_t steps) {
  return Psn{(value(psn) + static_cast<uint32_t>(steps)) & kMask24};
}

// How far `to` is ahead of `from` among 24-bit counters, in [-2^23, 2^23).
constexpr int32_t distance24(uint32_t from, uint32_t to) {
  return static_cast<int32_t>((to - from) << 8) >> 8;
}

constexpr int32_t distance(Psn from, Psn to) { return distance24(value(from), value(to)); }

static_assert(distance(Psn{0xffffff}, Psn{1}) == 2);
static_assert(Psn{0} + -1 == Psn{0xffffff});

}  // namespace mrc::wire
