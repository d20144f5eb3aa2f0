#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "protocol/engine/paths/balancer.hpp"

namespace mrc::engine {

// Recycled entropy packet spraying (Bonato et al., 2024): an EV that comes back unmarked is used once more,
// and with none at hand another is drawn at random. It has no freezing mode, since MRC itself retires an EV
// that loses a packet.
class Reps : public Balancer {
 public:
  static constexpr std::string_view kName = "reps";
  using Balancer::Balancer;

  Slot choose(Time /*now*/, PortMask ready, Slot avoid) {
    const Slot slot = recycle(ready, avoid);
    return slot != PathSet::kNoSlot ? slot : paths().choose_at_random(ready, avoid);
  }

  void on_report(Time /*now*/, const PathReport& report) {
    if (report.kind != PathReport::Kind::unmarked) return;
    if (count_ == cached_.size()) take(0);
    cached_[count_++] = static_cast<uint16_t>(report.slot);
  }

 protected:
  // The oldest cached EV that can be used now.
  Slot recycle(PortMask ready, Slot avoid) {
    for (unsigned at = 0; at < count_; ++at) {
      if (cached_[at] != avoid && paths().is_usable(cached_[at], ready)) return take(at);
    }
    return PathSet::kNoSlot;
  }

 private:
  Slot take(unsigned at) {
    const Slot slot = cached_[at];
    std::shift_left(cached_.begin() + at, cached_.begin() + count_--, 1);
    return slot;
  }

  std::array<uint16_t, 8> cached_{};  // oldest first
  uint8_t count_ = 0;
};

}  // namespace mrc::engine
