#pragma once

// The wiring of a Clos fabric, as arithmetic: nothing is stored for a switch or a link.
//
// Every NIC has one link to each plane, and all planes are alike. Each leaf has a bundle of links to
// each spine of its pod; with two tiers, a plane is one pod. With three, the spines that have the same
// place in their pods share a group of cores. Leaves, spines and cores are numbered across the plane.
//
// A switch's ports are its downlinks, then its uplinks, with the members of a bundle side by side.

#include <cstdint>
#include <optional>
#include <vector>

namespace mrc::fabric {

enum class Tier : uint8_t { nic, leaf, spine, core };

constexpr Tier above(Tier tier) { return static_cast<Tier>(static_cast<int>(tier) + 1); }
constexpr Tier below(Tier tier) { return static_cast<Tier>(static_cast<int>(tier) - 1); }

// A switch, or a NIC as one plane sees it.
struct Node {
  Tier tier = Tier::nic;
  uint8_t plane = 0;
  uint32_t index = 0;
  bool operator==(const Node&) const = default;
};

// One end of a link, and so also the direction that leaves through it. A NIC's is number 0.
struct PortId {
  Node node;
  uint32_t number = 0;
  bool operator==(const PortId&) const = default;
};

struct PortRange {
  uint32_t first = 0;
  uint32_t count = 0;
  bool operator==(const PortRange&) const = default;
};

// What is unset follows from the rest, for full bisection.
struct Shape {
  uint32_t nics = 0;
  uint32_t tiers = 2;
  std::optional<uint32_t> planes;           // 8, or 1 with three tiers
  std::optional<uint32_t> nics_per_leaf;    // the least power of two whose full fabric holds the NICs
  std::optional<uint32_t> uplinks;          // links from each leaf
  uint32_t bundle = 1;                      // parallel links between two switches
  std::optional<uint32_t> leaves_per_pod;   // three tiers only
  std::optional<uint32_t> spine_uplinks;    // three tiers only
  std::optional<uint32_t> core_bundle;      // three tiers only: `bundle` between a spine and a core
  std::optional<uint32_t> links_per_optic;  // as many as planes: a transceiver has a NIC's whole rate
};

uint32_t default_nics_per_leaf(const Shape& shape);

class Topology {
 public:
  static constexpr uint32_t kMaxPlanes = 16;
  static constexpr uint32_t kMaxBundle = 64;

  // Throws BadInput for a shape that cannot be wired or that the address plan has no room for.
  explicit Topology(const Shape& shape);

  uint32_t nics() const { return nics_; }
  uint32_t planes() const { return planes_; }
  uint32_t tiers() const { return tiers_; }
  uint32_t bundle() const { return bundle_; }  // between a leaf and a spine
  uint32_t core_bundle() const { return core_bundle_; }
  uint32_t bundle_above(Tier lower) const {
    return lower == Tier::nic ? 1 : lower == Tier::leaf ? bundle_ : core_bundle_;
  }
  uint32_t nics_per_leaf() const { return nics_per_leaf_; }
  uint32_t leaves_per_pod() const { return leaves_per_pod_; }
  uint32_t spines_per_pod() const { return spines_per_pod_; }    // 0 if there is a single leaf
  uint32_t cores_per_spine() const { return cores_per_spine_; }  // 0 if there is a single pod
  uint32_t links_per_optic() const { return links_per_optic_; }
  uint32_t pods() const { return pods_; }

  // In one plane.
  uint32_t leaves() const { return leaves_; }
  uint32_t spines() const { return pods_ * spines_per_pod_; }
  uint32_t cores() const { return spines_per_pod_ * cores_per_spine_; }
  uint32_t count(Tier tier) const;
  uint32_t longest_path() const { return cores() > 0 ? 5 : spines() > 0 ? 3 : 1; }  // in switches

  uint32_t leaf_of(uint32_t nic) const { return nic / nics_per_leaf_; }
  uint32_t downlink_of(uint32_t nic) const { return nic % nics_per_leaf_; }
  uint32_t pod_of_leaf(uint32_t leaf) const { return leaf / leaves_per_pod_; }

  // The same for every node of a tier. A fabric that is not full leaves some downlinks unwired.
  uint32_t downlinks(Tier tier) const;
  uint32_t uplinks(Tier tier) const;
  uint32_t ports(Tier tier) const { return downlinks(tier) + uplinks(tier); }

  // The other end of the link, or nothing if the port is unwired.
  std::optional<PortId> peer(PortId port) const;
  bool is_last_hop(PortId port) const { return port.node.tier == Tier::leaf && port.number < nics_per_leaf_; }
  // The ports of `from` that are wired to `to`, if any.
  PortRange ports_between(Node from, Node to) const;
  // The ports of `from` that are on a shortest path to a NIC.
  PortRange ports_toward(Node from, uint32_t nic) const;

  // Dense numbers over all planes, for arrays.
  uint32_t switch_count() const { return planes_ * (leaves_ + spines() + cores()); }
  uint32_t switch_number(Node node) const;
  Node switch_at(uint32_t number) const;
  uint64_t link_count() const { return planes_ * links_per_plane(); }
  uint64_t link_number(PortId either_end) const;
  PortId link_at(uint64_t number) const;  // its lower end

  // The nodes from one NIC to another, both included. A NIC reaches itself through its leaf.
  uint32_t path_count(uint32_t from, uint32_t to) const;  // in one plane, a bundle counting once
  std::vector<Node> path(uint32_t from, uint32_t to, uint32_t plane, uint32_t choice) const;
  // From a NIC up to a switch and back. Throws BadInput if the switch is not above the NIC.
  std::vector<Node> loop(uint32_t nic, Node through) const;

 private:
  uint64_t links_per_plane() const;

  uint32_t nics_;
  uint32_t tiers_;
  uint32_t planes_;
  uint32_t bundle_;
  uint32_t core_bundle_;
  uint32_t nics_per_leaf_;
  uint32_t links_per_optic_;
  uint32_t leaves_ = 0;
  uint32_t leaves_per_pod_ = 0;
  uint32_t pods_ = 1;
  uint32_t spines_per_pod_ = 0;
  uint32_t cores_per_spine_ = 0;
};

}  // namespace mrc::fabric
