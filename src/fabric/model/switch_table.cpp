#include "fabric/model/switch_table.hpp"

namespace mrc::fabric {
namespace {

using Action = TableEntry::Action;

// The ordinary addresses under a node. For a core, the whole plane.
Prefix addresses_below(const Topology& topology, Node node) {
  switch (node.tier) {
    case Tier::nic: return {nic_address(topology, node.index, node.plane).bytes, 128};
    case Tier::leaf: return leaf_prefix(topology, node.plane, node.index);
    case Tier::spine: return pod_prefix(node.plane, node.index / topology.spines_per_pod());
    case Tier::core: break;
  }
  return plane_prefix(node.plane);
}

}  // namespace

uint64_t hash_seed(Node node, uint64_t seed) {
  return mix(mix(seed) +
             (uint64_t{static_cast<uint8_t>(node.tier)} << 40 | uint64_t{node.plane} << 32 | node.index));
}

SwitchTable make_switch_table(const Topology& topology, Node node, Forwarding forwarding, uint64_t seed) {
  SwitchTable table{mac_address(node), std::vector<MacAddress>(topology.ports(node.tier)),
                    hash_seed(node, seed)};
  const auto add_plain = [&](const Prefix& prefix, PortRange ports, bool upward) {
    const bool by_field = forwarding == Forwarding::structured && ports.count > 1;
    table.entries.push_back(
        {prefix, Action::forward, ports, by_field ? structured_bits(node.tier, upward) : EvBits{}});
  };

  table.entries.push_back({usid_prefix(topology, node_usid(topology, node)), Action::shift});
  for (uint32_t number = 0; number < topology.ports(node.tier); ++number) {
    const PortId port{node, number};
    const auto far = topology.peer(port);
    if (!far) continue;
    table.neighbours[number] = mac_address(far->node);
    if (!topology.is_last_hop(port) && number < kAdjacencyPorts)
      table.entries.push_back(
          {usid_prefix(topology, adjacency_usid(port)), Action::shift_and_forward, {number, 1}});

    const PortRange ports = topology.ports_between(node, far->node);
    if (number != ports.first) continue;
    table.entries.push_back({usid_prefix(topology, node_usid(topology, far->node)), Action::forward, ports});
    if (far->node.tier < node.tier) add_plain(addresses_below(topology, far->node), ports, false);
  }

  if (const uint32_t uplinks = topology.uplinks(node.tier); uplinks > 0) {
    table.entries.push_back({addresses_below(topology, node), Action::discard});
    add_plain(plane_prefix(node.plane), {topology.downlinks(node.tier), uplinks}, true);
  }
  return table;
}

}  // namespace mrc::fabric
