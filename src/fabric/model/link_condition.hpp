#pragma once

namespace mrc::fabric {

// What faults make of one direction of a link.
struct LinkCondition {
  bool carrier = true;
  double drop_share = 0;
  double rate_factor = 1;

  bool healthy() const { return *this == LinkCondition{}; }
  bool operator==(const LinkCondition&) const = default;
};

}  // namespace mrc::fabric
