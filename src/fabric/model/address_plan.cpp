#include "fabric/model/address_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/core/check.hpp"
#include "fabric/model/element.hpp"
#include "protocol/wire/bytes.hpp"

namespace mrc::fabric {
namespace {

using wire::Bits;
using wire::Usid;
using Groups = std::array<uint32_t, 8>;

constexpr uint32_t kHostPrefix = 0xfd6d;
constexpr uint32_t kSidPrefix = 0x5f00;  // set aside for SRv6 by RFC 9602
constexpr uint8_t kLocalMac = 0x02;

// The groups of a NIC's address, and the first one of a container's uSIDs.
constexpr uint32_t kPodGroup = 2;
constexpr uint32_t kLeafGroup = 3;
constexpr uint32_t kDownlinkGroup = 4;
constexpr uint32_t kFirstUsidGroup = 2;

// The low half of the locator block. With two tiers it is just the number of NICs on a leaf.
using ThreeTiers = Bits<15>;
using LastSpineOfPod = Bits<14, 8>;
using LastDownlink = Bits<7, 0>;

// A uSID. Tier 0 is a uA, and 3 a downlink.
using Plane = Bits<15, 12>;
using Role = Bits<11, 10>;
using Index = Bits<9, 0>;
constexpr uint32_t kAdjacency = 0;
constexpr uint32_t kDownlink = 3;

// With three tiers, a switch's uSID takes over the plane's bits. Other uSIDs are those of plane 0.
using WideTier = Bits<15, 14>;
using WideIndex = Bits<13, 0>;
using SpinePod = Bits<13, 7>;
using SpinePlace = Bits<6, 0>;

Ipv6Bytes from_groups(const Groups& groups) {
  Ipv6Bytes address{};
  for (size_t at = 0; at < groups.size(); ++at)
    wire::store16(&address[2 * at], static_cast<uint16_t>(groups[at]));
  return address;
}

uint32_t group(const Ipv6Bytes& address, size_t at) { return wire::load16(&address[2 * at]); }

// An address that is zero but for these uSIDs.
Ipv6Bytes step_of(std::initializer_list<uint32_t> usids) {
  Groups groups{};
  std::copy(usids.begin(), usids.end(), groups.begin() + kFirstUsidGroup);
  return from_groups(groups);
}

// From the low bits of a group of the peer's address to a uSID, `shift` bits from its low end.
PathTemplate::Copy copy_bits(uint32_t from_group, uint32_t to_usid, uint32_t bits, uint32_t shift = 0) {
  return {static_cast<uint8_t>(16 * (from_group + 1) - bits),
          static_cast<uint8_t>(16 * (kFirstUsidGroup + to_usid + 1) - shift - bits),
          static_cast<uint8_t>(bits)};
}

// The template of the paths that climb to `top`.
PathTemplate template_through(const Topology& topology, uint32_t nic, Tier top) {
  const uint32_t leaf = topology.leaf_of(nic);
  const uint32_t pod = topology.pod_of_leaf(leaf);
  std::vector<Node> path{{Tier::nic, 0, nic}, {Tier::leaf, 0, leaf}};
  if (top >= Tier::spine) path.push_back({Tier::spine, 0, pod * topology.spines_per_pod()});
  if (top == Tier::core) path.push_back({Tier::core});
  if (top == Tier::core) path.push_back({Tier::spine});
  if (top >= Tier::spine) path.push_back({Tier::leaf});
  path.push_back({Tier::nic});
  const auto last = static_cast<uint32_t>(path.size() - 2);

  PathTemplate result{.peers = leaf_prefix(topology, 0, leaf), .base = path_address(topology, path)};
  result.copies.push_back(copy_bits(kDownlinkGroup, last, 10));
  if (top >= Tier::spine)
    result.copies.push_back(copy_bits(kLeafGroup, last - 1, topology.tiers() == 3 ? 14 : 10));
  if (top == Tier::spine) {
    result.peers = pod_prefix(0, pod);
    result.choices = {{step_of({0, 1}), topology.spines_per_pod()}};
  } else if (top == Tier::core) {
    result.peers = plane_prefix(0);
    result.copies.push_back(copy_bits(kPodGroup, 3, 7, 7));
    result.choices = {{step_of({0, 1, topology.cores_per_spine(), 1}), topology.spines_per_pod()},
                      {step_of({0, 0, 1}), topology.cores_per_spine()}};
  }
  if (topology.tiers() == 2) {
    Groups plane_step{};
    std::fill_n(plane_step.begin() + kFirstUsidGroup, last + 1, Plane::put(1));
    result.plane_step = from_groups(plane_step);
  }
  return result;
}

// What the locator block says about the fabric.
struct Dimensions {
  bool three_tiers;
  uint32_t nics_per_leaf;
  uint32_t spines_per_pod;

  explicit Dimensions(uint32_t block)
      : three_tiers(ThreeTiers::get<bool>(block)),
        nics_per_leaf(three_tiers ? LastDownlink::get(block) + 1 : block),
        spines_per_pod(LastSpineOfPod::get(block) + 1) {}

  std::optional<Node> switch_of(Usid usid) const {
    if (!three_tiers) {
      if (Role::get(usid) == kAdjacency || Role::get(usid) == kDownlink) return std::nullopt;
      return Node{Role::get<Tier>(usid), Plane::get<uint8_t>(usid), Index::get(usid)};
    }
    const auto tier = WideTier::get<Tier>(usid);
    if (tier == Tier::nic) return std::nullopt;
    if (tier != Tier::spine) return Node{tier, 0, WideIndex::get(usid)};
    return Node{tier, 0, SpinePod::get(usid) * spines_per_pod + SpinePlace::get(usid)};
  }
};

}  // namespace

std::string to_string(const Prefix& prefix) {
  return fmt::format("{}/{}", mrc::to_string(IpAddress{prefix.address}), prefix.length);
}

IpAddress nic_address(const Topology& topology, uint32_t nic, uint32_t plane) {
  const uint32_t leaf = topology.leaf_of(nic);
  return {from_groups({kHostPrefix, plane, topology.pod_of_leaf(leaf), leaf,
                       node_usid(topology, {.index = nic}), 0, nic >> 16, nic})};
}

Prefix plane_prefix(uint32_t plane) { return {from_groups({kHostPrefix, plane}), 32}; }

Prefix pod_prefix(uint32_t plane, uint32_t pod) { return {from_groups({kHostPrefix, plane, pod}), 48}; }

Prefix leaf_prefix(const Topology& topology, uint32_t plane, uint32_t leaf) {
  return {from_groups({kHostPrefix, plane, topology.pod_of_leaf(leaf), leaf}), 64};
}

std::optional<Node> nic_at(const IpAddress& address) {
  const Ipv6Bytes& bytes = address.bytes;
  if (address.version != IpVersion::v6 || group(bytes, 0) != kHostPrefix ||
      group(bytes, 1) >= Topology::kMaxPlanes || group(bytes, kDownlinkGroup) >> 10 != kDownlink ||
      group(bytes, 5) != 0)
    return std::nullopt;
  return Node{Tier::nic, static_cast<uint8_t>(group(bytes, 1)), wire::load32(&bytes[12])};
}

MacAddress mac_address(Node node) {
  MacAddress mac{kLocalMac, kHostPrefix & 0xff};
  wire::store32(&mac[2], Bits<29, 28>::put(node.tier) | Bits<27, 24>::put(node.plane) | node.index);
  return mac;
}

std::optional<Node> node_at(const MacAddress& mac) {
  const uint32_t word = wire::load32(&mac[2]);
  const Node node{Bits<29, 28>::get<Tier>(word), Bits<27, 24>::get<uint8_t>(word), Bits<23, 0>::get(word)};
  if (mac_address(node) != mac) return std::nullopt;
  return node;
}

uint32_t locator_block(const Topology& topology) {
  if (topology.tiers() == 2) return kSidPrefix << 16 | topology.nics_per_leaf();
  return kSidPrefix << 16 | ThreeTiers::put(1) |
         LastSpineOfPod::put(std::max(topology.spines_per_pod(), 1U) - 1) |
         LastDownlink::put(topology.nics_per_leaf() - 1);
}

Usid node_usid(const Topology& topology, Node node) {
  if (node.tier == Tier::nic)
    return static_cast<Usid>(Plane::put(node.plane) | Role::put(kDownlink) |
                             topology.downlink_of(node.index));
  if (topology.tiers() == 2)
    return static_cast<Usid>(Plane::put(node.plane) | Role::put(node.tier) | node.index);
  if (node.tier != Tier::spine) return static_cast<Usid>(WideTier::put(node.tier) | node.index);
  return static_cast<Usid>(WideTier::put(node.tier) | SpinePod::put(node.index / topology.spines_per_pod()) |
                           SpinePlace::put(node.index % topology.spines_per_pod()));
}

Usid adjacency_usid(PortId port) {
  MRC_CHECK(port.number < kAdjacencyPorts);
  return static_cast<Usid>(Plane::put(port.node.plane) | Role::put(kAdjacency) | (port.number + 1));
}

Prefix usid_prefix(const Topology& topology, wire::Usid usid) {
  return {wire::make_container(kUsidFormat, locator_block(topology), std::array{usid}), 48};
}

Ipv6Bytes path_address(const Topology& topology, std::span<const Node> path) {
  std::vector<Usid> usids;
  for (const Node node : path.subspan(1)) usids.push_back(node_usid(topology, node));
  return wire::make_container(kUsidFormat, locator_block(topology), usids);
}

std::vector<PathTemplate> path_templates(const Topology& topology, uint32_t nic) {
  std::vector<PathTemplate> templates;
  for (const Tier top : {Tier::leaf, Tier::spine, Tier::core}) {
    if (topology.count(top) > 0) templates.push_back(template_through(topology, nic, top));
  }
  return templates;
}

std::vector<std::string> path_names(const Ipv6Bytes& destination,
                                    const std::optional<IpAddress>& inner_destination) {
  const Dimensions fabric{group(destination, 1)};
  if (group(destination, 0) != kSidPrefix || fabric.nics_per_leaf - 1 > Index::kMask) return {};

  std::vector<std::string> names;
  std::optional<Node> previous;
  for (uint32_t at = 0; const Usid usid = wire::usid_at(kUsidFormat, destination, at); ++at) {
    const auto plane = Plane::get<uint8_t>(usid);
    const uint32_t index = Index::get(usid);
    const std::optional<Node> node = fabric.switch_of(usid);
    if (node) {
      names.push_back(to_string(*node));
    } else if (Role::get(usid) == kAdjacency && index > 0) {
      names.push_back(fmt::format("p{}.port{}", plane, index - 1));
    } else if (Role::get(usid) != kDownlink || index >= fabric.nics_per_leaf) {
      return {};
    } else if (previous && previous->tier == Tier::leaf) {
      names.push_back(to_string(Node{Tier::nic, plane, previous->index * fabric.nics_per_leaf + index}));
    } else {
      const auto nic = inner_destination ? nic_at(*inner_destination) : std::nullopt;
      const bool agrees = nic && nic->index % fabric.nics_per_leaf == index;
      names.push_back(agrees ? to_string(Node{Tier::nic, plane, nic->index})
                             : fmt::format("p{}.port{}", plane, index));
    }
    previous = node;
  }
  return names;
}

}  // namespace mrc::fabric
