#pragma once

#include <array>

#include "fabric/model/config.hpp"

namespace mrc::sim {

// The settings of each kind of port, and how soon one node can affect the next.
class Links {
 public:
  // Throws BadInput for a fabric that cannot be simulated.
  Links(const fabric::FabricConfig& config, uint64_t seed);

  // Of the ports that lead up or down from a tier.
  const fabric::PortSettings& settings(fabric::Tier tier, bool upward) const {
    return settings_[static_cast<size_t>(tier)][upward ? 1 : 0];
  }
  const fabric::PortSettings& settings(fabric::PortId port) const {
    return settings(port.node.tier, port.number >= topology_.downlinks(port.node.tier));
  }
  uint64_t seed(fabric::PortId port) const;

  // No packet that starts to leave by such a port gets to the far queue sooner.
  Ticks lookahead(fabric::Tier tier, bool upward) const;
  // The same from one NIC to another under its leaf, and under any other.
  Ticks near_trip() const { return near_trip_; }
  Ticks far_trip() const { return far_trip_; }

  double nic_rate() const { return settings(fabric::Tier::nic, true).rate * topology_.planes(); }

 private:
  const fabric::Topology& topology_;
  uint64_t seed_;
  std::array<std::array<fabric::PortSettings, 2>, 4> settings_;
  Ticks near_trip_{};
  Ticks far_trip_{};
};

}  // namespace mrc::sim
