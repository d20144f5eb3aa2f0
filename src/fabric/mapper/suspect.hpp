#pragma once

#include <cstdint>

#include "base/core/time.hpp"
#include "fabric/model/element.hpp"

namespace mrc::mapper {

struct Suspect {
  fabric::Element where;
  double loss = 0;      // the share of packets that it drops, each time that they cross it; 1 if it is dead
  uint64_t lost = 0;    // recent probes that it is blamed for
  double evidence = 0;  // how much likelier it makes those, in powers of ten
  Time named{};
  Time lifted = kNever;
  bool repaired = false;  // otherwise it was lifted because another element explained its losses better

  bool is_dead() const { return loss == 1; }
};

struct Totals {
  uint64_t rounds = 0;
  uint64_t probes = 0;
  uint64_t lost = 0;
  uint64_t set_aside = 0;  // neither lost nor returned, because of congestion
  uint64_t unplaced = 0;   // recent losses that no suspect accounts for
};

}  // namespace mrc::mapper
