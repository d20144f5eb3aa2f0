#include "fabric/model/switch.hpp"

#include <gtest/gtest.h>

#include <map>

#include "fabric/model/fabrics.hpp"
#include "fabric/model/frames.hpp"
#include "protocol/wire/switching.hpp"

namespace mrc::fabric::test {
namespace {

constexpr size_t kNextHeaderAt = 20;
constexpr size_t kHopLimitAt = 21;
constexpr size_t kDestinationAt = 38;

struct Journey {
  std::vector<Node> nodes;
  std::vector<uint32_t> ports;
  SwitchDrop drop = SwitchDrop::none;
  Bytes frame;
};

// Builds each switch when a frame first reaches it, so a full-size fabric costs little.
class Network {
 public:
  explicit Network(const Topology& wiring, Forwarding forwarding = Forwarding::srv6)
      : topology(wiring), forwarding_(forwarding) {}

  Switch& at(Node node) {
    const uint32_t number = topology.switch_number(node);
    if (!switches_.contains(number))
      switches_.emplace(number, make_switch_table(topology, node, forwarding_));
    return switches_.at(number);
  }

  Journey carry(Node sender, Bytes frame) {
    Journey journey{.nodes = {sender, topology.peer({sender, 0}).value().node}, .frame = std::move(frame)};
    while (journey.nodes.back().tier != Tier::nic) {
      const Verdict verdict = at(journey.nodes.back()).forward(journey.frame);
      journey.drop = verdict.drop;
      if (!verdict.forwarded()) break;
      journey.ports.push_back(verdict.port);
      journey.nodes.push_back(topology.peer({journey.nodes.back(), verdict.port}).value().node);
    }
    return journey;
  }

  Journey send(const Sending& sending) {
    return carry({Tier::nic, sending.plane, sending.from}, make_frame(topology, sending));
  }

  Topology topology;

 private:
  Forwarding forwarding_;
  std::map<uint32_t, Switch> switches_;
};

void check_follows(Network& network, const std::vector<Node>& path, bool with_copy) {
  const Topology& topology = network.topology;
  Sending sending{path.front().index, path.back().index, path.front().plane, path_address(topology, path)};
  if (with_copy) sending.segment = sending.path;
  const Journey journey = network.send(sending);
  ASSERT_EQ(names_of(journey.nodes), names_of(path));

  wire::Frame frame;
  ASSERT_EQ(wire::decode_frame(journey.frame, {}, frame), wire::DecodeStatus::ok);
  const wire::Encapsulation& headers = frame.encapsulation;
  const wire::Envelope envelope = headers.envelope.value();
  ASSERT_EQ(envelope.ip.hop_limit, 64 - (path.size() - 2));
  ASSERT_EQ(envelope.ip.destination.bytes, container(topology, {node_usid(topology, path.back())}));
  ASSERT_EQ(headers.ethernet.destination, mac_address(path.back()));
  ASSERT_EQ(headers.ethernet.source, mac_address(path[path.size() - 2]));
  ASSERT_TRUE(!with_copy || envelope.routing.value().segment(0) == sending.path);
}

TEST(Switch, CarriesEveryPathOfSmallFabrics) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Network network{random_topology(seed)};
    const Topology& topology = network.topology;
    for (uint32_t from = 0; from < topology.nics(); ++from) {
      for (uint32_t to = 0; to < topology.nics(); ++to) {
        for (uint32_t choice = 0; choice < topology.path_count(from, to); ++choice) {
          const auto path = topology.path(from, to, (from + to) % topology.planes(), choice);
          ASSERT_NO_FATAL_FAILURE(check_follows(network, path, to % 2 == 0)) << seed;
        }
      }
    }
  }
}

TEST(Switch, CarriesPathsOfFullSizeFabrics) {
  for (const Shape& shape : {kFullTwoTiers, kFullThreeTiers}) {
    Network network{Topology{shape}};
    const Topology& topology = network.topology;
    Random random(1);
    for (int round = 0; round < 40; ++round) {
      const uint32_t from = random.below(topology.nics());
      const uint32_t to = round == 0 ? topology.nics() - 1 : random.below(topology.nics());
      const uint32_t plane = random.below(topology.planes());
      check_follows(network, topology.path(from, to, plane, random.below(topology.path_count(from, to))),
                    false);
    }
  }
}

TEST(Switch, LoopsAProbeThroughAnySwitchAboveItsSender) {
  Network network{Topology{kThreeTiers}};
  const Topology& topology = network.topology;
  EXPECT_EQ(names_of(topology.loop(17, {Tier::spine, 0, 6})),
            "nic17.p0 p0.leaf4 p0.spine6 p0.leaf4 nic17.p0");
  for (const Node through : {Node{Tier::leaf, 0, 4}, Node{Tier::spine, 0, 6}, Node{Tier::core, 0, 13}})
    check_follows(network, topology.loop(17, through), false);
  EXPECT_EQ(refusal([&] { topology.loop(17, {Tier::spine, 0, 3}); }), "p0.spine3 is not above nic17");
}

TEST(Switch, TakesAFurtherContainerFromTheRoutingHeader) {
  Network network{Topology{kLab}};
  const Topology& lab = network.topology;
  const Journey journey = network.send({.to = 3,
                                        .path = container(lab, {0x400, 0x802}),
                                        .segment = container(lab, {0x401, 0x803, 0x401, 0xc01}),
                                        .segments_left = 1});
  EXPECT_EQ(names_of(journey.nodes), "nic0.p0 p0.leaf0 p0.spine2 p0.leaf1 p0.spine3 p0.leaf1 nic3.p0");
  wire::Frame frame;
  ASSERT_EQ(wire::decode_frame(journey.frame, {}, frame), wire::DecodeStatus::ok);
  EXPECT_EQ(frame.encapsulation.envelope.value().routing.value().segments_left, 0);
}

TEST(Switch, SendsAnAdjacencyDownExactlyItsLink) {
  Network network{Topology{kBundled}};
  const Topology& topology = network.topology;
  for (uint32_t member = 0; member < 4; ++member) {
    const wire::Usid up = adjacency_usid({{Tier::leaf, 1, 0}, 7 + member});
    const wire::Usid down = adjacency_usid({{Tier::spine, 1, 1}, 11 - member});
    const auto path = container(topology, {0x1400, up, 0x1801, down, 0x1402, 0x1c00});
    const Journey journey = network.send({.to = 6, .plane = 1, .path = path});
    EXPECT_EQ(journey.ports, (std::vector<uint32_t>{7 + member, 11 - member, 0}));
    EXPECT_EQ(journey.frame[kHopLimitAt], 61);
  }
}

// Sends 3,200 EVs, and expects each of `routes` sequences of ports to carry about its share.
void check_spread(Network& network, Sending sending, size_t routes) {
  std::map<std::vector<uint32_t>, int> counts;
  for (uint32_t ev = 0; ev < 3200; ++ev) {
    sending.entropy = static_cast<uint32_t>(mix(ev)) | 0xc000;
    const Journey journey = network.send(sending);
    ASSERT_EQ(journey.nodes.back(), (Node{Tier::nic, 0, sending.to}));
    ++counts[journey.ports];
  }
  ASSERT_EQ(counts.size(), routes);
  for (const auto& [ports, count] : counts) EXPECT_NEAR(count * static_cast<double>(routes), 3200, 1100);
}

TEST(Switch, SpreadsEvsOverEveryPathAndEveryMemberOfABundle) {
  for (const Forwarding forwarding : {Forwarding::ecmp, Forwarding::structured}) {
    // With one hash seed for all switches, only 4 of these 16 would be used.
    Network tiers{Topology{kThreeTiers}, forwarding};
    check_spread(tiers, {.to = 127}, 16);
    Network bundles{Topology{kBundled}, forwarding};
    check_spread(bundles, {.to = 6}, 32);
  }
  Network bundles{Topology{kBundled}};
  check_spread(bundles, {.to = 6, .path = path_address(bundles.topology, bundles.topology.path(0, 6, 0, 1))},
               16);
}

TEST(Switch, KeepsAnEvOnItsPathWhenItIsMarkedOrTrimmed) {
  Network network{Topology{kThreeTiers}, Forwarding::ecmp};
  for (uint32_t ev = 0; ev < 50; ++ev) {
    const Sending sending{.to = 127, .entropy = ev};
    Bytes frame = make_frame(network.topology, sending);
    ASSERT_TRUE(wire::mark_congestion(frame, {}));
    frame.resize(wire::trim_frame(frame, {}, wire::Trim::in_fabric).size());
    ASSERT_EQ(network.carry({}, frame).ports, network.send(sending).ports);
  }
}

// Covers R9.3.4-1.
TEST(Switch, MapsTheFieldsOfAStructuredEvToPorts) {
  Network network{Topology{kThreeTiers}, Forwarding::structured};
  for (uint32_t spine = 0; spine < 4; ++spine) {
    for (uint32_t core = 0; core < 4; ++core) {
      const Journey journey = network.send({.to = 127, .entropy = spine << 22 | 0xc000 | core << 6});
      EXPECT_EQ(journey.nodes, network.topology.path(0, 127, 0, spine * 4 + core));
    }
  }
}

TEST(Switch, RoutesPlainIpv6OfAnyProtocolOnShortestPathsInEveryMode) {
  for (uint64_t seed = 0; seed < 90; ++seed) {
    Network network{random_topology(seed), static_cast<Forwarding>(seed % 3)};
    const Topology& topology = network.topology;
    Random random(seed);
    for (const uint8_t protocol : Bytes{6, 17, 58, 44, 59}) {
      const Sending sending{random.below(topology.nics()), random.below(topology.nics()),
                            static_cast<uint8_t>(random.below(topology.planes()))};
      Bytes frame = make_frame(topology, sending);
      frame[kNextHeaderAt] = protocol;
      const Journey journey = network.carry({Tier::nic, sending.plane, sending.from}, frame);
      ASSERT_EQ(journey.nodes.back(), (Node{Tier::nic, sending.plane, sending.to})) << seed;
      ASSERT_EQ(journey.nodes.size(), topology.path(sending.from, sending.to, 0, 0).size());
      for (size_t hop = 0; hop < journey.ports.size(); ++hop) {
        const PortRange ports = topology.ports_toward(journey.nodes[hop + 1], sending.to);
        ASSERT_LT(journey.ports[hop] - ports.first, ports.count);
      }
    }
  }
}

TEST(Switch, CountsWhatItDropsAndWhy) {
  Network network{Topology{kLab}};
  const Topology& lab = network.topology;
  const auto end_of = [](const Journey& journey) {
    return to_string(journey.nodes.back()) + " " + std::string{to_string(journey.drop)};
  };
  const auto sent = [&](const Sending& sending) { return end_of(network.send(sending)); };
  const auto changed = [&](size_t at, uint8_t byte) {
    Bytes frame = make_frame(lab, {.to = 3});
    frame[at] = byte;
    return end_of(network.carry({}, frame));
  };
  EXPECT_EQ(sent({.to = 3, .hop_limit = 4}), "nic3.p0 none");
  EXPECT_EQ(sent({.to = 3, .hop_limit = 3}), "p0.leaf1 hop_limit");
  EXPECT_EQ(sent({.path = container(lab, {0x400, 0x801})}), "p0.spine1 path_ended");
  EXPECT_EQ(sent({.path = container(lab, {0x400, 0x804, 0x401})}), "p0.leaf0 no_route");
  EXPECT_EQ(sent({.path = container(lab, {0x1400, 0x1c01})}), "p0.leaf0 no_route");
  EXPECT_EQ(changed(kDestinationAt + 3, 1), "p0.leaf0 no_route");   // another plane
  EXPECT_EQ(changed(kDestinationAt + 15, 9), "p0.leaf1 no_route");  // nobody on that leaf
  EXPECT_EQ(changed(kDestinationAt, 0xff), "p0.leaf0 link_local");
  EXPECT_EQ(changed(12, 0x08), "p0.leaf0 not_ipv6");
  EXPECT_EQ(changed(14, 0x45), "p0.leaf0 malformed");
  EXPECT_EQ(network.at({Tier::leaf}).dropped(SwitchDrop::no_route), 3U);
  EXPECT_EQ(network.at({Tier::leaf}).forwarded(), 4U);
}

TEST(Switch, ForwardsAFrameWithAVlanTag) {
  Network network{Topology{kLab}};
  const auto path = network.topology.path(0, 3, 0, 2);
  Bytes frame = make_frame(network.topology, {.to = 3, .path = path_address(network.topology, path)});
  frame.insert(frame.begin() + 12, {0x81, 0x00, 0x00, 0x07});
  EXPECT_EQ(network.carry({}, frame).nodes, path);
}

TEST(Switch, SurvivesDamagedAndShortFrames) {
  Network network{Topology{kBundled}, Forwarding::structured};
  const Topology& topology = network.topology;
  const auto path = path_address(topology, topology.path(0, 6, 0, 1));
  const std::array originals{
      make_frame(topology, {.to = 6, .hop_limit = 3}), make_frame(topology, {.path = path, .segment = path}),
      make_frame(topology, {.path = container(topology, {0x400}), .segment = path, .segments_left = 1})};
  Random random(1);
  std::map<SwitchDrop, int> outcomes;
  for (int round = 0; round < 30000; ++round) {
    const Bytes& original = originals[round % originals.size()];
    Bytes frame(original.begin(), original.begin() + 1 + random.below(140));
    for (uint32_t left = random.below(4); left > 0; --left)
      frame[random.next() % frame.size()] = random.chance(0.2) ? 0xff : static_cast<uint8_t>(random.next());
    ++outcomes[network.carry({}, frame).drop];
  }
  EXPECT_EQ(outcomes.size(), kSwitchDrops);
}

TEST(Switch, RunsFromAnyListOfEntriesAndPrefersTheLongestPrefix) {
  const Topology lab{kLab};
  const Ipv6Bytes nic2 = nic_address(lab, 2, 0).bytes;
  SwitchTable table{.neighbours = std::vector<MacAddress>(3),
                    .entries = {{.prefix = {{}, 0}, .ports = {0, 1}},
                                {.prefix = {nic2, 127}, .ports = {2, 1}},
                                {.prefix = {nic2, 65}, .ports = {1, 1}}}};
  Switch router{table};
  for (const auto& [nic, port] : {std::pair{0U, 0U}, {2U, 2U}, {3U, 1U}}) {
    Bytes frame = make_frame(lab, {.to = nic});
    EXPECT_EQ(router.forward(frame).port, port);
  }

  table.entries.push_back({.prefix = {nic2, 0}, .ports = {3, 1}});
  EXPECT_TRUE(refusal([&] { return Switch{table}; }).ends_with("needs a port that the switch does not have"));
  table.entries.back().ports.first = 2;
  EXPECT_TRUE(refusal([&] { return Switch{table}; }).starts_with("the switch has two entries for"));
}

}  // namespace
}  // namespace mrc::fabric::test
