#pragma once

// What QPs should keep off.

#include <span>
#include <vector>

#include "fabric/mapper/suspect.hpp"

namespace mrc::mapper {

// Leaves out what has no way round it, and what loses less than doing without it would cost.
std::vector<Suspect> worth_denying(std::vector<Suspect> suspects);

class Denylist {
 public:
  Denylist(const fabric::Topology& topology, std::span<const Suspect> denied);

  bool touches(uint32_t plane) const { return (planes_ >> plane & 1) != 0; }
  // Whether every link between two neighbours is denied. A route cannot avoid only part of a bundle.
  bool separates(fabric::Node one, fabric::Node other) const;
  bool blocks(std::span<const fabric::Node> path) const;

 private:
  fabric::Topology topology_;
  std::vector<uint64_t> links_;  // by number, sorted
  uint32_t planes_ = 0;
};

}  // namespace mrc::mapper
