#pragma once

#include <cstdint>

namespace mrc {

// The SplitMix64 finaliser: a bijection that spreads every input bit over the output.
constexpr uint64_t mix(uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

// A seeded stream that fits in every QP and, unlike <random>'s distributions, gives the same
// numbers with every standard library. Not for secrets.
class Random {
 public:
  constexpr explicit Random(uint64_t seed) : state_(mix(seed)) {}

  constexpr uint64_t next() { return mix(state_ += 0x9e3779b97f4a7c15); }

  // In [0, bound).
  constexpr uint32_t below(uint32_t bound) { return static_cast<uint32_t>(((next() >> 32) * bound) >> 32); }

  // In [0, 1).
  constexpr double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  constexpr bool chance(double probability) { return fraction() < probability; }

 private:
  uint64_t state_;
};

}  // namespace mrc
