// The [watch] table, as far as it can be read without the workloads.

#include "fabric/model/element.hpp"
#include "sim/scenario/scenarios.hpp"

namespace mrc::scenario::test {
namespace {

Scenario with_watch(const std::string& keys, const std::vector<std::string>& overrides = {}) {
  return parse(kFabric + kTraffic + "[watch]\n" + keys, overrides);
}

std::string watched_ports(const std::string& list, const std::vector<std::string>& overrides = {}) {
  const Scenario scenario = with_watch("ports = " + list, overrides);
  std::string text;
  for (const fabric::PortId port : scenario.watch.ports)
    text += (text.empty() ? "" : " ") + port_name(port.node, scenario.fabric.topology.peer(port)->node);
  return text;
}

TEST(WatchTable, NamesPortsByTheirEndsOrByWhatHoldsThem) {
  EXPECT_EQ(watched_ports("'p2.leaf1->nic9'"), "p2.leaf1->nic9.p2");
  EXPECT_EQ(watched_ports("'nic9.p2 -> p2.leaf1'"), "nic9.p2->p2.leaf1");
  EXPECT_EQ(watched_ports("['p0.spine3->p0.leaf1', 'p0.leaf1-spine3']"),
            "p0.spine3->p0.leaf1 p0.leaf1->p0.spine3");
  EXPECT_EQ(watched_ports("'p0.leaf1->p0.spine3'", {"fabric.bundle=2"}),
            "p0.leaf1->p0.spine3 p0.leaf1->p0.spine3");
  EXPECT_EQ(watched_ports("[]", {"watch.ports=[p0.leaf0->nic1]"}), "p0.leaf0->nic1.p0");
  EXPECT_EQ(with_watch("ports = 'nic7'").watch.ports.size(), 16U);
  EXPECT_EQ(with_watch("ports = 'p0'").watch.ports.size(), kMostWatched);
}

TEST(WatchTable, KeepsItsIntervalApartFromThatOfTheSeries) {
  const Scenario scenario = with_watch("flows = 0\ninterval = '2us'", {"interval=5us"});
  EXPECT_EQ(scenario.watch.interval, 2us);
  EXPECT_EQ(scenario.interval, 5us);
}

TEST(WatchTable, RefusesWithThePlaceAndTheCause) {
  expect_refusals({{"", "nothing is watched"},
                   {"port = 'nic0'", "did you mean 'ports'?"},
                   {"ports = ['nic0',\n'p0.leaf8']", "scenario.toml:9"},
                   {"ports = 'p0.leaf8->nic0'", "there are leaf0 to leaf7"},
                   {"ports = 'leaf0->nic0'", "put its plane first"},
                   {"ports = 'p0.leaf1->nic0'", "no link leads from p0.leaf1 to nic0"},
                   {"ports = 'p0.leaf0->p1.spine0'", "no link leads from p0.leaf0 to p1.spine0"},
                   {"ports = 'p0->nic0'", "'p0' is no switch or NIC"},
                   {"ports = ['p0', 'nic0.p1']", "more than the limit of 256 ports"},
                   {"flows = 'permutaton'", "did you mean 'permutation'?"},
                   {"flows = 'nic3'", "write a traffic's name, \"nic3->nic0\""},
                   {"flows = 'nic3->nic64'", "there are nic0 to nic63"},
                   {"flows = -1", "watch.flows"},
                   {"flows = 0\ninterval = '0s'", "out of range"},
                   {"flows = 0\nduration = '1ms'", "goes above the first table"}},
                  [](const std::string& keys) { with_watch(keys); });
}

}  // namespace
}  // namespace mrc::scenario::test
