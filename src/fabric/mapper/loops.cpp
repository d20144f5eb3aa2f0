#include "fabric/mapper/loops.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "fabric/model/address_plan.hpp"
#include "softmrc/error.hpp"

namespace mrc::mapper {

using fabric::Tier;

// Moving on by all the downlinks at once reaches the uplinks soonest where those are more.
Loops::Wheel::Wheel(uint32_t downlinks, uint32_t uplink_count)
    : uplinks(uplink_count), places(std::max(downlinks, uplink_count + 1)), step(downlinks) {
  while (std::gcd(step, places) != 1) --step;
}

Loops::Loops(const fabric::Topology& topology)
    : topology_(topology),
      at_leaf_(topology.downlinks(Tier::leaf), topology.uplinks(Tier::leaf)),
      at_spine_(topology.downlinks(Tier::spine), topology.uplinks(Tier::spine)) {
  for (const Tier lower : {Tier::leaf, Tier::spine}) {
    const uint32_t ports = std::max(topology.ports(lower), topology.downlinks(above(lower)));
    if (topology.uplinks(lower) == 0 || topology.bundle_above(lower) == 1) continue;
    if (ports <= fabric::kAdjacencyPorts) continue;
    throw BadInput(
        fmt::format("a probe can pick a bundle's member among a switch's first {} ports, and "
                    "one here has {}; lower bundle",
                    fabric::kAdjacencyPorts, ports));
  }
}

Loop Loops::of(uint32_t nic, uint64_t turn) const {
  Loop loop{{nic}};
  const uint32_t uplink = at_leaf_.place(topology_.downlink_of(nic), turn);
  if (uplink >= at_leaf_.uplinks) return loop;
  const uint32_t leaf = topology_.leaf_of(nic);
  loop.links[loop.length++] = topology_.nics() + leaf * at_leaf_.uplinks + uplink;
  if (at_spine_.uplinks == 0) return loop;

  // This wheel slips by one in each cycle of the other, or the two could lock in step and miss links.
  const uint32_t bundle = topology_.bundle();
  const uint32_t downlink = leaf % topology_.leaves_per_pod() * bundle + uplink % bundle;
  const uint32_t onward = at_spine_.place(downlink, turn / at_leaf_.places + turn % at_leaf_.places);
  if (onward >= at_spine_.uplinks) return loop;
  const uint32_t spine = topology_.pod_of_leaf(leaf) * topology_.spines_per_pod() + uplink / bundle;
  loop.links[loop.length++] =
      topology_.nics() + topology_.leaves() * at_leaf_.uplinks + spine * at_spine_.uplinks + onward;
  return loop;
}

Hops hops_of(const fabric::Topology& topology, const Loop& loop, uint32_t plane) {
  Hops hops{.count = 2 * loop.length - 1};
  for (uint32_t at = 0; at < loop.length; ++at) {
    fabric::PortId lower = topology.link_at(loop.links[at]);
    lower.node.plane = static_cast<uint8_t>(plane);
    if (at > 0) hops.ports[at - 1] = lower;
    hops.ports[hops.count - 1 - at] = topology.peer(lower).value_or(lower);
  }
  return hops;
}

}  // namespace mrc::mapper
