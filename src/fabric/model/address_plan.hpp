#pragma once

// Every address in a fabric, as a function of its topology. docs/reference/fabric.md has the bit layouts.
//
// A path is one F3216 container: a uSID for each switch, then one for the last leaf's downlink. No
// switch consumes that one, so the frame reaches the NIC with its envelope on.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fabric/model/topology.hpp"
#include "protocol/wire/bytes.hpp"
#include "protocol/wire/ethernet.hpp"
#include "protocol/wire/usid.hpp"

namespace mrc::fabric {

constexpr wire::UsidFormat kUsidFormat = wire::UsidFormat::f3216;

struct Prefix {
  Ipv6Bytes address{};
  uint8_t length = 0;
  bool operator==(const Prefix&) const = default;
};
std::string to_string(const Prefix& prefix);

// Ordinary addresses: fd6d:PLANE:POD:LEAF:DOWNLINK::NIC.
IpAddress nic_address(const Topology& topology, uint32_t nic, uint32_t plane);
Prefix plane_prefix(uint32_t plane);
Prefix pod_prefix(uint32_t plane, uint32_t pod);
Prefix leaf_prefix(const Topology& topology, uint32_t plane, uint32_t leaf);
// Whose address this is, if it has the plan's form.
std::optional<Node> nic_at(const IpAddress& address);

// A switch has one for all its ports, and a NIC one on each plane.
MacAddress mac_address(Node node);
std::optional<Node> node_at(const MacAddress& mac);

// The block also states those numbers of the topology that turn uSIDs back into names.
uint32_t locator_block(const Topology& topology);
// A switch's uN, or for a NIC its leaf's downlink.
wire::Usid node_usid(const Topology& topology, Node node);
// A switch's uA for one of its ports. Put after its uN, it picks one member of a bundle.
constexpr uint32_t kAdjacencyPorts = 1023;  // later ports have none
wire::Usid adjacency_usid(PortId port);
// The addresses that have this uSID next.
Prefix usid_prefix(const Topology& topology, wire::Usid usid);

// The outer destination for Topology::path or Topology::loop, whose first node is the sender.
Ipv6Bytes path_address(const Topology& topology, std::span<const Node> path);

// Which of Topology::path's choices an address is, once the first path's address has been taken out of it.
// The second uSID holds the spine's place in its pod, and on a path between pods the third holds the core.
inline uint32_t spine_choice(std::span<const uint8_t, 16> difference) {
  return wire::load16(&difference[6]) & 0x3ff;
}
inline uint32_t core_choice(std::span<const uint8_t, 16> difference) { return wire::load16(&difference[8]); }

// The paths from one NIC to the peers under a prefix. An outer destination is `base`, with bits of the
// peer's address copied in, plus plane x plane_step, plus n x step for each choice, n below its count.
struct PathTemplate {
  // Bits count from the top of an address.
  struct Copy {
    uint8_t from = 0;
    uint8_t to = 0;
    uint8_t bits = 0;
  };
  struct Choice {
    Ipv6Bytes step{};
    uint32_t count = 1;
  };

  Prefix peers;  // of their addresses on plane 0
  Ipv6Bytes base{};
  std::vector<Copy> copies;
  Ipv6Bytes plane_step{};
  std::vector<Choice> choices;
};

// At most three, the longest prefix first: the NIC's own leaf, its pod, and everyone else.
std::vector<PathTemplate> path_templates(const Topology& topology, uint32_t nic);

// The hops that an outer destination still has before it, such as p2.spine3, p2.leaf1, nic7.p2. Empty
// if it is not of this plan. Once the last leaf has shifted, only its downlink is left (p2.port3), and
// the inner destination, if given, supplies the NIC's name.
std::vector<std::string> path_names(const Ipv6Bytes& destination,
                                    const std::optional<IpAddress>& inner_destination = std::nullopt);

}  // namespace mrc::fabric
