#pragma once

#include "fabric/model/topology.hpp"
#include "sim/mpi/communicator.hpp"
#include "sim/workload/divisible.hpp"

namespace mrc::sim {

// Which process runs which node. Each gets a run of leaves, in all planes and with their NICs, and an equal
// run of the spines and of the cores. So only links between switches cross from one process to another.
class Division {
 public:
  Division(const fabric::Topology& topology, const mpi::Communicator& processes)
      : topology_(topology), processes_(processes.size()), own_(processes.self()), own_nics_(nics_of(own_)) {}

  uint32_t first_leaf(uint32_t process) const {
    return static_cast<uint32_t>((uint64_t{process} * topology_.leaves() + processes_ - 1) / processes_);
  }
  workload::Nics nics_of(uint32_t process) const {
    const auto first_nic = [&](uint32_t of) {
      return std::min(first_leaf(of) * topology_.nics_per_leaf(), topology_.nics());
    };
    return {first_nic(process), first_nic(process + 1)};
  }
  workload::Nics own_nics() const { return own_nics_; }

  uint32_t process_of_leaf(uint32_t leaf) const { return share_of(leaf, topology_.leaves()); }
  uint32_t process_of_nic(uint32_t nic) const { return process_of_leaf(topology_.leaf_of(nic)); }
  uint32_t process_of(fabric::Node node) const {
    if (node.tier == fabric::Tier::nic) return process_of_nic(node.index);
    if (node.tier == fabric::Tier::leaf) return process_of_leaf(node.index);
    const uint32_t in_plane = topology_.count(node.tier);
    return share_of(node.plane * in_plane + node.index, topology_.planes() * in_plane);
  }
  bool owns(fabric::Node node) const { return process_of(node) == own_; }

 private:
  uint32_t share_of(uint32_t index, uint32_t count) const {
    return static_cast<uint32_t>(uint64_t{index} * processes_ / count);
  }

  const fabric::Topology& topology_;
  uint32_t processes_;
  uint32_t own_;
  workload::Nics own_nics_;
};

}  // namespace mrc::sim
