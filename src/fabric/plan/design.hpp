#pragma once

// A Clos fabric of the fewest tiers that connects some NICs with switches of one kind.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/model/topology.hpp"

namespace mrc::plan {

constexpr uint32_t kMaxTiers = 4;
constexpr uint32_t kMaxNics = 1 << 24;

struct Request {
  uint32_t nics = 0;
  double nic_rate = 800e9;
  uint32_t planes = 8;
  double switch_capacity = 51.2e12;
  double oversubscription = 1;  // at the leaves, at most
  uint32_t max_tiers = kMaxTiers;
  uint32_t max_bundle = fabric::Topology::kMaxBundle;

  double link_rate() const { return nic_rate / planes; }
};

// One tier of one plane. A group is the switches that have the same NICs below them: a leaf, or the
// spines of a pod. Only the last group can have unwired downlinks.
struct Level {
  uint32_t groups = 1;
  uint64_t width = 1;    // switches in a group
  uint32_t members = 0;  // NICs, or groups of the tier below, under a full group
  uint32_t bundle = 1;   // links from a switch to each member
  uint32_t uplinks = 0;  // of a switch

  uint64_t switches() const { return groups * width; }
  uint32_t downlinks() const { return members * bundle; }
};

// What the worst placed of a kind of part takes with it.
struct FailureCost {
  std::string part;
  uint32_t nics = 0;    // that lose capacity
  double in_plane = 0;  // the share of what they can send through that tier of that plane
  double overall = 0;   // the same over all planes
};

struct Design {
  Request request;
  uint32_t radix = 0;
  std::vector<Level> levels;  // the leaves first

  uint32_t tiers() const { return static_cast<uint32_t>(levels.size()); }
  uint32_t switch_hops() const { return 2 * tiers() - 1; }
  uint64_t switches() const;
  uint64_t links() const;
  // Modules at the NIC's rate, at both ends. Each serves neighbouring ports of one device.
  uint64_t optics() const;
  // Between the farthest NICs, over all planes, a bundle counting once.
  uint64_t paths() const { return request.planes * levels.back().width; }
  double oversubscription() const;
  // What one half of the NICs can send to the other, in bits a second.
  double bisection() const;
  std::vector<FailureCost> failure_costs() const;
};

std::string_view tier_name(size_t level);  // leaf, spine, core, super-core

// These throw BadInput with the cause and what would help.
Design design_fabric(const Request& request);
uint64_t most_nics(const Request& request, uint32_t tiers);

// For `mrc sim` and `mrc lab`. Throws BadInput for a design that the address plan has no room for.
std::string scenario_text(const Design& design);

}  // namespace mrc::plan
