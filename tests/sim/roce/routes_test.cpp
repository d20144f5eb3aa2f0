#include "sim/networks/roce/routes.hpp"

#include <gtest/gtest.h>

#include <set>

#include "fabric/model/switch_table.hpp"

namespace mrc::sim::roce {
namespace {

using fabric::Node;
using fabric::PortId;

// A fabric with a random part of its links down.
class Damaged {
 public:
  Damaged(const fabric::Shape& shape, uint64_t seed) : topology_(shape), routes_(topology_, {}) {
    Random random{seed};
    const double share = 0.5 * random.fraction();
    for (uint64_t link = topology_.nics(); link < topology_.link_count(); ++link) {
      if (link > topology_.nics() && !random.chance(share)) continue;
      lost_.insert(link);
      routes_.on_change({{}, topology_.link_at(link), {.carrier = false}});
    }
    routes_.update({});
  }

  // By searching every shortest path.
  bool can_reach(Node at, uint32_t nic) const {
    const fabric::PortRange ports = topology_.ports_toward(at, nic);
    for (uint32_t number = ports.first; number < ports.first + ports.count; ++number) {
      if (leads_to({at, number}, nic)) return true;
    }
    return false;
  }

  void expect_arrival(Node at, uint32_t nic, uint64_t flow) const {
    while (!topology_.is_last_hop({at, topology_.ports_toward(at, nic).first})) {
      const fabric::PortRange ports = topology_.ports_toward(at, nic);
      const uint64_t seed = hash_seed(at, 1);
      const uint32_t port = routes_.pick(at, ports, seed, flow, topology_.leaf_of(nic)).value_or(~0U);
      ASSERT_TRUE(leads_to({at, port}, nic));
      const uint32_t usual = pick_by_hash(ports, seed, flow);
      EXPECT_TRUE(port == usual || !leads_to({at, usual}, nic)) << "a flow moved for nothing";
      at = topology_.peer({at, port}).value_or(PortId{}).node;
    }
  }

 private:
  bool leads_to(PortId port, uint32_t nic) const {
    const auto far = topology_.peer(port);
    return far && !lost_.contains(topology_.link_number(port)) &&
           (far->node.tier == fabric::Tier::nic || can_reach(far->node, nic));
  }

  fabric::Topology topology_;
  Routes routes_;
  std::set<uint64_t> lost_;
};

TEST(Routes, FindAWayWheneverOneIsLeftAndMoveNoOtherFlow) {
  for (const fabric::Shape& shape :
       {fabric::Shape{.nics = 14, .planes = 1, .nics_per_leaf = 2, .uplinks = 4},
        fabric::Shape{.nics = 14, .planes = 1, .nics_per_leaf = 2, .uplinks = 6, .bundle = 2},
        fabric::Shape{.nics = 14, .tiers = 3, .nics_per_leaf = 2, .uplinks = 3, .leaves_per_pod = 2},
        fabric::Shape{.nics = 14,
        .tiers = 3,
        .nics_per_leaf = 2,
        .uplinks = 4,
        .bundle = 2,
        .leaves_per_pod = 3,
        .spine_uplinks = 6,
        .core_bundle = 3}}) {
    for (uint64_t seed = 0; seed < 30; ++seed) {
      const Damaged fabric{shape, seed};
      for (uint32_t leaf = 0; leaf < 7; ++leaf) {
        const Node from{fabric::Tier::leaf, 0, leaf};
        for (uint32_t nic = 0; nic < 14; ++nic) {
          if (fabric.can_reach(from, nic)) fabric.expect_arrival(from, nic, mix(seed + nic));
        }
      }
    }
  }
}

}  // namespace
}  // namespace mrc::sim::roce
