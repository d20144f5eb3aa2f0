#pragma once

#include "fabric/model/topology.hpp"
#include "sim/mpi/communicator.hpp"
#include "sim/workload/workload.hpp"

namespace mrc::sim {

// Which rank runs which node. Each gets a run of leaves, in all planes and with their NICs, and an equal run
// of the spines and of the cores. So only links between switches cross from one rank to another.
class Division {
 public:
  Division(const fabric::Topology& topology, const mpi::Ranks& ranks)
      : topology_(topology), ranks_(ranks.size()), own_(ranks.rank()), own_nics_(nics_of(own_)) {}

  uint32_t first_leaf(uint32_t rank) const {
    return static_cast<uint32_t>((uint64_t{rank} * topology_.leaves() + ranks_ - 1) / ranks_);
  }
  workload::Nics nics_of(uint32_t rank) const {
    const auto first_nic = [&](uint32_t of) {
      return std::min(first_leaf(of) * topology_.nics_per_leaf(), topology_.nics());
    };
    return {first_nic(rank), first_nic(rank + 1)};
  }
  workload::Nics own_nics() const { return own_nics_; }

  uint32_t rank_of_leaf(uint32_t leaf) const { return share_of(leaf, topology_.leaves()); }
  uint32_t rank_of_nic(uint32_t nic) const { return rank_of_leaf(topology_.leaf_of(nic)); }
  uint32_t rank_of(fabric::Node node) const {
    if (node.tier == fabric::Tier::nic) return rank_of_nic(node.index);
    if (node.tier == fabric::Tier::leaf) return rank_of_leaf(node.index);
    const uint32_t in_plane = topology_.count(node.tier);
    return share_of(node.plane * in_plane + node.index, topology_.planes() * in_plane);
  }
  bool owns(fabric::Node node) const { return rank_of(node) == own_; }

 private:
  uint32_t share_of(uint32_t index, uint32_t count) const {
    return static_cast<uint32_t>(uint64_t{index} * ranks_ / count);
  }

  const fabric::Topology& topology_;
  uint32_t ranks_;
  uint32_t own_;
  workload::Nics own_nics_;
};

}  // namespace mrc::sim
