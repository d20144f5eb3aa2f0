#pragma once

#include <algorithm>
#include <cstdint>

#include "base/core/time.hpp"

namespace mrc::sim::roce {

// Spaces a QP's packets at a rate that may change between them. A packet that had to wait for the port
// earns up to one gap back, so a QP below its fair share keeps its whole rate, and those above take turns.
class Pacer {
 public:
  Ticks due(double rate) const { return since_ + gap(rate); }

  // `size` counts the link's overhead too.
  void on_sent(Ticks now, uint32_t size, double rate) {
    const Ticks was_due = bits_ > 0 ? due(rate) : now;
    bits_ = 8 * size;
    since_ = std::max(was_due, now - gap(rate));
  }

 private:
  Ticks gap(double rate) const { return Ticks{static_cast<int64_t>(bits_ * 1e12 / rate)}; }

  Ticks since_{};
  uint32_t bits_ = 0;  // of the last packet
};

}  // namespace mrc::sim::roce
