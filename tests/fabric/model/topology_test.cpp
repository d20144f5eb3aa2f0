// Wiring, names and addresses.

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "fabric/model/address_plan.hpp"
#include "fabric/model/fabrics.hpp"

namespace mrc::fabric::test {
namespace {

using Wide = __uint128_t;

TEST(Topology, DerivesThePapersTwoFabricsFromTheNumberOfNics) {
  const Topology planes{kFullTwoTiers};
  EXPECT_EQ(planes.leaves(), 512U);
  EXPECT_EQ(planes.spines(), 256U);
  EXPECT_EQ(planes.ports(Tier::leaf), 512U);
  EXPECT_EQ(planes.ports(Tier::spine), 512U);
  EXPECT_EQ(planes.switch_count(), 6144U);
  EXPECT_EQ(planes.link_count(), 2'097'152U);
  EXPECT_EQ(planes.path_count(0, 131071), 256U);

  const Topology tiers{kFullThreeTiers};
  EXPECT_EQ(tiers.pods(), 64U);
  EXPECT_EQ(tiers.cores(), 1024U);
  EXPECT_EQ(tiers.ports(Tier::core), 64U);
  EXPECT_EQ(tiers.switch_count(), 5120U);
  EXPECT_EQ(tiers.link_count(), 3U * 65536);
  EXPECT_EQ(tiers.longest_path(), 5U);
}

TEST(Topology, LeavesOutTiersThatNothingNeeds) {
  const Topology leaf{{.nics = 3, .nics_per_leaf = 4}};
  EXPECT_EQ(leaf.switch_count(), 8U);
  EXPECT_EQ(leaf.longest_path(), 1U);
  EXPECT_FALSE(leaf.peer({{Tier::leaf}, 3}));
  EXPECT_EQ(Topology({.nics = 16, .tiers = 3, .nics_per_leaf = 4}).cores(), 0U);
}

TEST(Topology, RefusesWhatCannotBeWired) {
  const auto cause = [](const Shape& shape) { return refusal([&] { return Topology{shape}; }); };
  EXPECT_EQ(cause({}), "0 NICs, but 1 to 1048576 are possible");
  EXPECT_EQ(cause({.nics = 8, .nics_per_leaf = 0}), "0 NICs on a leaf, but 1 to 1024 are possible");
  EXPECT_EQ(cause({.nics = 4096, .nics_per_leaf = 2}),
            "2048 leaves in a plane, but 1 to 1024 are possible; raise nics_per_leaf");
  EXPECT_EQ(cause({.nics = 8, .uplinks = 5, .bundle = 2}),
            "uplinks is 5, which does not make whole bundles of 2; set it to 6");
  EXPECT_EQ(cause({.nics = 8, .tiers = 3, .planes = 2}),
            "three tiers have a single plane; set planes = 1 or tiers = 2");
  EXPECT_EQ(cause({.nics = 8, .spine_uplinks = 2}),
            "leaves_per_pod, spine_uplinks and core_bundle need tiers = 3");
}

void check_link(const Topology& topology, uint64_t number) {
  const PortId lower = topology.link_at(number);
  const PortId upper = topology.peer(lower).value();
  ASSERT_EQ(upper.node.tier, above(lower.node.tier));
  ASSERT_EQ(topology.peer(upper), lower);
  ASSERT_EQ(topology.link_number(lower), number);
  ASSERT_EQ(topology.link_number(upper), number);
  for (const auto& [near, far] : {std::pair{lower, upper}, {upper, lower}}) {
    const PortRange ports = topology.ports_between(near.node, far.node);
    ASSERT_EQ(ports.count, topology.bundle_above(lower.node.tier));
    ASSERT_LT(near.number - ports.first, ports.count);
  }
}

TEST(Topology, EveryLinkHasTwoEndsAndOneNumber) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const Topology topology = random_topology(seed);
    for (uint64_t number = 0; number < topology.link_count(); ++number)
      ASSERT_NO_FATAL_FAILURE(check_link(topology, number));

    uint64_t ends = uint64_t{topology.nics()} * topology.planes();
    for (uint32_t number = 0; number < topology.switch_count(); ++number) {
      const Node node = topology.switch_at(number);
      ASSERT_EQ(topology.switch_number(node), number);
      for (uint32_t port = 0; port < topology.ports(node.tier); ++port)
        ends += topology.peer({node, port}).has_value();
    }
    ASSERT_EQ(ends, 2 * topology.link_count());
  }
}

TEST(Topology, WiresFullSizeFabrics) {
  for (const Shape& shape : {kFullTwoTiers, kFullThreeTiers}) {
    const Topology topology{shape};
    for (uint64_t number = 0; number < topology.link_count(); number += 37)
      ASSERT_NO_FATAL_FAILURE(check_link(topology, number));
    check_link(topology, topology.link_count() - 1);
  }
}

TEST(Element, NamesStandForTheirLinks) {
  const auto links = [](const Shape& shape, std::string_view name) {
    const Topology topology{shape};
    std::vector<std::string> names;
    for (const PortId link : links_of(topology, parse_element(name, topology)))
      names.push_back(to_string(link_element(topology, link)));
    return joined(names);
  };
  EXPECT_EQ(links(kLab, "nic3.p2"), "nic3.p2");
  EXPECT_EQ(links(kLab, "p2.spine3"), "p2.leaf0-spine3 p2.leaf1-spine3");
  EXPECT_EQ(links(kLab, "p2.spine3-leaf1"), "p2.leaf1-spine3");
  EXPECT_EQ(links(kLab, "p2.leaf1-spine3.link0"), "p2.leaf1-spine3");
  EXPECT_EQ(links(kLab, "p2.leaf1.optic0"), "nic2.p2 nic3.p2");
  EXPECT_EQ(links(kLab, "p2.leaf1.optic2"), "p2.leaf1-spine2 p2.leaf1-spine3");
  EXPECT_EQ(links(kLab, "nic1.optic3"), "nic1.p6 nic1.p7");
  EXPECT_EQ(links(kBundled, "nic6"), "nic6.p0 nic6.p1");
  EXPECT_EQ(links(kBundled, "p1.leaf2-spine1.link3"), "p1.leaf2-spine1.link3");
  EXPECT_EQ(links(kThreeTiers, "p0.spine5-core6"), "p0.spine5-core6");
}

TEST(Element, EveryElementParsesFromItsNameAndHoldsTheLinksUnderIt) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Topology topology = random_topology(seed);
    Random random(seed);
    for (int round = 0; round < 8; ++round) {
      const PortId link = topology.link_at(random.next() % topology.link_count());
      for (const Element& element : elements_over(topology, link)) {
        SCOPED_TRACE(to_string(element) + " with seed " + std::to_string(seed));
        ASSERT_EQ(parse_element(to_string(element), topology), element);
        ASSERT_TRUE(contains(topology, element, link_element(topology, link)));
        const std::vector<PortId> links = links_of(topology, element);
        ASSERT_EQ(std::count(links.begin(), links.end(), link), 1);
        const std::vector<Element> over = elements_over(topology, links[random.next() % links.size()]);
        ASSERT_EQ(std::count(over.begin(), over.end(), element), 1);
      }
    }
  }
}

TEST(Element, ExplainsBadNames) {
  const auto cause = [](std::string_view name, const Shape& shape = kLab) {
    return refusal([&] { parse_element(name, Topology{shape}); });
  };
  EXPECT_EQ(cause("p0.spien3"), "'p0.spien3' names no part of a fabric; did you mean 'p0.spine3'?");
  EXPECT_EQ(cause("NIC1"), "'NIC1' names no part of a fabric; did you mean 'nic1'?");
  EXPECT_EQ(cause("plane2"), "'plane2' names no part of a fabric; did you mean 'p2'?");
  EXPECT_EQ(cause("spine3"), "'spine3' names no part of a fabric; put its plane first, as in 'p0.spine3'");
  EXPECT_TRUE(cause("p#\x1b").starts_with("'p#\\x1b' names no part of a fabric; write a name such as"));
  EXPECT_EQ(cause("p8"), "'p8' is not in this fabric: there are p0 to p7");
  EXPECT_EQ(cause("p256.leaf0"), "'p256.leaf0' is not in this fabric: there are p0 to p7");
  EXPECT_EQ(cause("nic4294967296"), "'nic4294967296' is not in this fabric: there are nic0 to nic3");
  EXPECT_EQ(cause("p0.core0"), "'p0.core0' is not in this fabric: it has no cores");
  EXPECT_EQ(cause("p0.leaf0-spine4"), "'p0.leaf0-spine4' is not in this fabric: there are spine0 to spine3");
  EXPECT_EQ(cause("p0.leaf0-spine0.link1"),
            "'p0.leaf0-spine0.link1' is not in this fabric: there is only link0");
  EXPECT_EQ(cause("p0.leaf0.optic3"), "'p0.leaf0.optic3' is not in this fabric: there are optic0 to optic2");
  EXPECT_EQ(cause("p0.leaf4-spine0", kThreeTiers),
            "'p0.leaf4-spine0' is not in this fabric: p0.leaf4 is wired only to p0.spine4 up to p0.spine7");

  const Topology lab{kLab};
  EXPECT_EQ(parse_nic("nic3", lab), 3U);
  EXPECT_EQ(parse_nic("2", lab), 2U);
  EXPECT_EQ(refusal([&] { parse_nic("p0", lab); }), "'p0' is not a NIC; write nic0 to nic3");
}

std::string text_of(const Ipv6Bytes& address) { return mrc::to_string(IpAddress{address}); }

TEST(AddressPlan, MatchesTheDocumentedLayouts) {
  const Topology planes{kFullTwoTiers};
  EXPECT_EQ(text_of(path_address(planes, planes.path(256, 131071, 7, 0x2a))),
            "5f00:100:7401:782a:75ff:7cff::");
  EXPECT_EQ(text_of(nic_address(planes, 131071, 7).bytes), "fd6d:7:0:1ff:cff:0:1:ffff");
  EXPECT_EQ(mac_address({Tier::spine, 7, 0x2a}), (MacAddress{0x02, 0x6d, 0x27, 0, 0, 0x2a}));

  const Topology tiers{kFullThreeTiers};
  EXPECT_EQ(text_of(path_address(tiers, tiers.path(0, 65535, 0, 67))),
            "5f00:9f1f:4000:8002:c043:9f82:47ff:c1f");
}

Wide wide(const Ipv6Bytes& address) {
  Wide value = 0;
  for (const uint8_t byte : address) value = value << 8 | byte;
  return value;
}

// What a NIC does with its templates.
Wide expand(const std::vector<PathTemplate>& templates, Wide peer, uint32_t plane, uint32_t choice) {
  const PathTemplate& chosen =
      *std::find_if(templates.begin(), templates.end(), [&](const PathTemplate& candidate) {
        return (peer ^ wide(candidate.peers.address)) >> (128 - candidate.peers.length) == 0;
      });
  Wide route = wide(chosen.base);
  for (const auto& copy : chosen.copies)
    route |= peer << copy.from >> (128 - copy.bits) << (128 - copy.to - copy.bits);
  const Wide planes = wide(chosen.plane_step) * plane;
  Wide choices = 0;
  for (auto step = chosen.choices.rbegin(); step != chosen.choices.rend(); choice /= step++->count)
    choices += wide(step->step) * (choice % step->count);
  EXPECT_TRUE(choice == 0 && (route & planes) == 0 && ((route | planes) & choices) == 0);
  return route | planes | choices;
}

void check_random_paths(const Topology& topology, uint64_t seed, int count) {
  Random random(seed);
  for (int round = 0; round < count; ++round) {
    const uint32_t from = random.below(topology.nics());
    const uint32_t distance = random.below(topology.nics()) >> random.below(2) * random.below(16);
    const uint32_t to = (from + distance) % topology.nics();
    const uint32_t plane = random.below(topology.planes());
    const uint32_t choice = random.below(topology.path_count(from, to));
    const std::vector<Node> path = topology.path(from, to, plane, choice);
    Ipv6Bytes address = path_address(topology, path);
    const Wide peer = wide(nic_address(topology, to, 0).bytes);
    ASSERT_TRUE(expand(path_templates(topology, from), peer, plane, choice) == wide(address))
        << names_of(path);

    const IpAddress inner = nic_address(topology, to, plane);
    ASSERT_EQ(nic_at(inner), path.back());
    for (size_t hop = 1; hop < path.size(); ++hop) {
      ASSERT_GT(topology.ports_between(path[hop - 1], path[hop]).count, 0U);
      ASSERT_EQ(node_at(mac_address(path[hop])), path[hop]);
      const bool is_last = hop + 1 == path.size();
      ASSERT_EQ(joined(is_last ? path_names(address, inner) : path_names(address)), names_of(path, hop));
      wire::shift_usids(kUsidFormat, address);
    }
  }
}

TEST(AddressPlan, TemplatesGiveEveryPathAndEveryAddressNamesItsPath) {
  for (uint64_t seed = 0; seed < 200; ++seed)
    ASSERT_NO_FATAL_FAILURE(check_random_paths(random_topology(seed), seed, 20));
}

TEST(AddressPlan, HoldsAtFullSizeAndAtItsLimits) {
  const Shape widest_planes{.nics = 1 << 20, .planes = 16, .nics_per_leaf = 1024};
  const Shape widest_tiers{
      .nics = 1 << 20, .tiers = 3, .nics_per_leaf = 64, .uplinks = 128, .leaves_per_pod = 128};
  const Shape widest_leaves{.nics = 1 << 20, .tiers = 3, .nics_per_leaf = 256, .uplinks = 64};
  for (const Shape& shape : {kFullTwoTiers, kFullThreeTiers, widest_planes, widest_tiers, widest_leaves})
    check_random_paths(Topology{shape}, 1, 500);
}

TEST(AddressPlan, GivesEachSwitchOfAFullFabricItsOwnUsid) {
  for (const Shape& shape : {kFullTwoTiers, kFullThreeTiers}) {
    const Topology topology{shape};
    std::set<wire::Usid> usids{0};
    for (uint32_t number = 0; number < topology.switch_count(); ++number)
      usids.insert(node_usid(topology, topology.switch_at(number)));
    EXPECT_EQ(usids.size(), topology.switch_count() + 1);
  }
}

TEST(AddressPlan, NamesOnlyWhatItKnows) {
  const auto names = [](std::string_view address) {
    return joined(path_names(parse_ip_address(address).value().bytes));
  };
  EXPECT_EQ(names("5f00:2:2c01::"), "p2.port1");
  EXPECT_EQ(names("5f00:2:2400:2004:2401:2c01::"), "p2.leaf0 p2.port3 p2.leaf1 nic3.p2");
  for (const char* foreign :
       {"fcbb:bb00:400:801::", "5f00:0:400::", "5f00:2:400:c02::", "5f00:2::", "5f00:8000:1400::"})
    EXPECT_EQ(names(foreign), "") << foreign;
  EXPECT_FALSE(nic_at(parse_ip_address("fd6d::1").value()));
  EXPECT_FALSE(node_at({0x02, 0, 0, 0, 0, 1}));
}

}  // namespace
}  // namespace mrc::fabric::test
