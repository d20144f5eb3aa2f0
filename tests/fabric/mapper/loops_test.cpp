#include <gtest/gtest.h>

#include <set>

#include "base/core/random.hpp"
#include "fabric/mapper/mapper.hpp"
#include "fabric/mapper/probe.hpp"
#include "fabric/model/switch.hpp"
#include "protocol/wire/frame_codec.hpp"

namespace mrc::mapper {
namespace {

fabric::Topology random_topology(uint64_t seed) {
  Random random{seed};
  fabric::Shape shape{.nics = 1 + random.below(30), .nics_per_leaf = 1 + random.below(5)};
  shape.bundle = 1 + random.below(2);
  shape.uplinks = shape.bundle * (1 + random.below(5));
  if (random.chance(0.5)) {
    shape.tiers = 3;
    shape.leaves_per_pod = 1 + random.below(3);
    shape.spine_uplinks = shape.bundle * (1 + random.below(4));
  } else {
    shape.planes = 1 + random.below(3);
  }
  return fabric::Topology{shape};
}

TEST(Loops, RoutineSweepsCoverEveryLinkAndNoRoundUsesOneTwice) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const fabric::Topology topology = random_topology(seed);
    Mapper mapper{topology, {.sweep = 2, .survey = 0}};
    EXPECT_EQ(mapper.links_covered(), topology.link_count());
    std::set<uint32_t> covered;
    Round round;
    for (int left = 2 * 11 * 9; left > 0 && covered.size() * topology.planes() < topology.link_count();
         --left) {
      mapper.plan(round);
      std::set<uint32_t> used;
      for (const Round::Agent& agent : round.agents) {
        for (uint32_t at = 0; at < agent.loop.length; ++at)
          ASSERT_TRUE(used.insert(agent.loop.links[at]).second) << seed;
      }
      covered.merge(used);
    }
    EXPECT_EQ(covered.size() * topology.planes(), topology.link_count()) << seed;
  }
}

TEST(Loops, SwitchesTakeEachProbeOverItsLinksAndBackToItsSender) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const fabric::Topology topology = random_topology(seed);
    const uint32_t plane = topology.planes() - 1;
    const uint32_t nic = topology.nics() - 1;
    for (uint32_t turn = 0; turn < 6; ++turn) {
      const Loop loop = Loops{topology}.of(nic, turn);
      const uint32_t tag = 0xfedc'ba00 + turn;
      std::vector<uint8_t> bytes(kProbeSize);
      ASSERT_EQ(wire::encode_frame(make_probe(topology, {}, loop, plane, tag), bytes), kProbeSize);

      const fabric::Node sender{fabric::Tier::nic, static_cast<uint8_t>(plane), nic};
      fabric::PortId port{sender};
      for (uint32_t hop = 0; hop < 2 * loop.length; ++hop) {
        const uint32_t link = loop.links[std::min(hop, 2 * loop.length - 1 - hop)];
        ASSERT_EQ(topology.link_number(port), link + plane * topology.link_count() / topology.planes())
            << seed;
        port = topology.peer(port).value();
        if (port.node == sender) break;
        fabric::Switch next{make_switch_table(topology, port.node, fabric::Forwarding::ecmp, seed)};
        const fabric::Verdict verdict = next.forward(bytes);
        ASSERT_TRUE(verdict.forwarded()) << seed;
        port.number = verdict.port;
      }
      EXPECT_EQ(port.node, sender);
      wire::Frame back;
      ASSERT_EQ(wire::decode_frame(bytes, {}, back), wire::DecodeStatus::ok);
      EXPECT_EQ(tag_of(back), tag);
    }
  }
}

TEST(Loops, RefuseBundlesThatNoAddressCanPickFrom) {
  const fabric::Topology topology{{.nics = 2048, .nics_per_leaf = 2, .uplinks = 2, .bundle = 2}};
  EXPECT_THROW(Loops{topology}, BadInput);
}

}  // namespace
}  // namespace mrc::mapper
