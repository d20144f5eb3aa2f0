#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "protocol/engine/paths/reps.hpp"

namespace mrc::engine {

// What htsim calls `mixed`: REPS, but with no EV at hand it takes them in turn, and passes over those that
// have a penalty. Each choice forgives one point, of the first that it passes.
class Mixed : public Reps {
 public:
  static constexpr std::string_view kName = "mixed";

  Mixed(PathSet& paths, const QpConfig& qp) : Reps(paths, qp), penalties_(paths.size()) {}

  Slot choose(Time /*now*/, PortMask ready, Slot avoid) {
    Slot slot = recycle(ready, avoid);
    if (slot != PathSet::kNoSlot) return slot;
    for (unsigned passed = 0; passed <= penalties_.size(); ++passed) {
      slot = paths().choose(ready, avoid);
      if (slot == PathSet::kNoSlot || penalties_[slot] == 0) break;
      if (passed == 0) --penalties_[slot];
    }
    return slot;
  }

  void on_report(Time now, const PathReport& report) {
    static constexpr std::array kPenalties{0, 1, 4, 15};  // by kind
    Reps::on_report(now, report);
    uint8_t& penalty = penalties_[report.slot];
    penalty = static_cast<uint8_t>(
        std::min(penalty + kPenalties[static_cast<size_t>(report.kind)], kPenalties.back()));
  }

  size_t heap_bytes() const { return penalties_.capacity(); }

 private:
  std::vector<uint8_t> penalties_;
};

}  // namespace mrc::engine
