#pragma once

#include <array>
#include <vector>

#include "sim/mrc/packet.hpp"
#include "sim/world.hpp"
#include "transport/config.hpp"

namespace mrc::sim {

// The EV profiles that all NICs share, and where each EV leads.
class Paths {
 public:
  // Throws BadInput.
  explicit Paths(const World& world);

  transport::EvProfile::Pointer nic_profile(uint32_t nic) const { return general(nic).back(); }
  transport::PathConfig between(uint32_t from, uint32_t to, uint32_t traffic) const;

  Route route(uint32_t from, const transport::Outgoing& out) const;

  // As far as a NIC can know: where switches hash, it knows only the first and the last link.
  bool is_blocked(uint32_t from, uint32_t to, const transport::EvProfile& profile, unsigned ev,
                  const mapper::Denylist& denylist) const;

  // Under SRv6.
  wire::Ipv6Bytes outer_destination(uint32_t from, const transport::Outgoing& out, uint32_t traffic) const;
  std::optional<fabric::Node> top_of(uint32_t from, uint32_t to, const transport::EvProfile& profile,
                                     unsigned ev) const;

 private:
  // For a peer under the same leaf, in the same pod and elsewhere.
  using Profiles = std::array<transport::EvProfile::Pointer, 3>;
  // A plane, and a number below Topology::path_count for the farthest peers.
  using Choice = std::pair<uint8_t, uint32_t>;

  struct Place {
    uint32_t leaf;
    uint32_t downlink;
  };

  Place place_of(uint32_t nic) const { return {topology_.leaf_of(nic), topology_.downlink_of(nic)}; }
  const Profiles& general(uint32_t nic) const { return general_[nic % general_.size()]; }
  size_t distance(uint32_t from, uint32_t to) const;
  Profiles srv6_profiles(const std::vector<Choice>& choices) const;
  transport::EvProfile::Pointer structured_profile(uint32_t first, uint32_t per_plane) const;
  wire::Ipv6Bytes address(uint32_t from, uint32_t to, uint32_t plane, uint32_t choice) const;
  uint32_t choice_of(size_t how_far, const transport::EvValue& value) const;
  Route walk(uint32_t from, const transport::Outgoing& out) const;

  const World& world_;
  const fabric::Topology& topology_;
  fabric::Forwarding forwarding_;
  bool only_spine_varies_;
  std::vector<uint64_t> address_hashes_;  // by NIC and plane, where switches hash
  std::vector<uint64_t> hash_seeds_;      // by switch, likewise
  // Several if there are more paths than a profile holds.
  std::vector<Profiles> general_;
  // The spine of each EV that most packets take, in a table small enough to stay in the cache.
  const transport::EvProfile* usual_profile_ = nullptr;
  std::vector<uint16_t> usual_spines_;
  std::vector<Profiles> by_traffic_;  // null unless it names its paths
};

}  // namespace mrc::sim
