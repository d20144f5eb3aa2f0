// [[traffic]] tables that become flows.

#include <fmt/core.h>

#include <set>

#include "sim/scenario/scenarios.hpp"

namespace mrc::scenario::test {
namespace {

// The keys are from line 7 on.
Scenario with_pattern(const std::string& pattern, const std::string& keys,
                      const std::vector<std::string>& overrides = {}) {
  return parse(kFabric + "[[traffic]]\nsize = 1\npattern = '" + pattern + "'\n" + keys, overrides);
}

std::string pairs(const std::string& keys) { return ends_of(with_pattern("pair", keys)); }

TEST(Pair, ReadsEveryWayToNameNics) {
  EXPECT_EQ(pairs("from = 0\nto = 'nic63'"), "0>63");
  EXPECT_EQ(pairs("from = '0-2'\nto = [9, '7', 'nic8']"), "0>9 1>7 2>8");
  EXPECT_EQ(pairs("from = ['nic0-nic1', 5]\nto = '10 - 11, 20'"), "0>10 1>11 5>20");
  EXPECT_EQ(pairs("from = [1, 1]\nto = 2"), "1>2 1>2");
  EXPECT_EQ(pairs("from = '0-1'\nto = '2-3'\nboth_ways = true"), "0>2 1>3 2>0 3>1");
}

TEST(Pair, LeavesTheOneOutOfTheMany) {
  EXPECT_EQ(pairs("from = 1\nto = '0-3'"), "1>0 1>2 1>3");
  EXPECT_EQ(flows_of(with_pattern("pair", "from = 'all'\nto = 5")).flows.size(), 63U);
}

TEST(Pair, RefusesBadEnds) {
  expect_refusals(
      {{"from = 0", "scenario.toml:4: traffic: 'to' is missing"},
       {"from = 0\nto = 64", "scenario.toml:8: traffic.to: '64' is not in this fabric"},
       {"from = 0\nto = [1,\n'60-64']", "scenario.toml:9: traffic.to: '64' is not in this fabric"},
       {"from = 0\nto = 4294967297", "traffic.to"},
       {"from = 0\nto = '99999999999999999999999'", "traffic.to"},
       {"from = -1\nto = 1", "'-1' names no NICs"},
       {"from = 0\nto = 1.5", "expected a whole number"},
       {"from = 0\nto = [[1]]", "found a list"},
       {"from = 0\nto = []", "the list is empty"},
       {"from = 0\nto = ''", "names no NICs"},
       {"from = 0\nto = '1,'", "names no NICs"},
       {"from = 0\nto = '1..5'", "'1..5' names no NICs; write 7"},
       {"from = 0\nto = '1-2-3'", "names no NICs"},
       {"from = 0\nto = '9-3'", "runs backwards; write \"3-9\""},
       {"from = 3\nto = 3", ":8: traffic.to: nic3 would send to itself"},
       {"from = 3\nto = [3, 3]", "nic3 would send to itself"},
       {"from = [1, 2]\nto = [3, 2]", "nic2 would send to itself"},
       {"from = '0-1'\nto = '2-4'", "2 senders cannot pair up with 3 receivers"},
       {"form = 0\nto = 1", ":7: traffic: unknown key 'form'; did you mean 'from'?"},
       {"from = 0\nto = 1\nstagger = '1us'", "unknown key 'stagger'"}},
      pairs);
}

void expect_permutation(const Scenario& scenario, size_t count, uint32_t group) {
  std::set<uint32_t> senders;
  std::set<uint32_t> receivers;
  for (const Flow& flow : flows_of(scenario).flows) {
    EXPECT_NE(flow.from / group, flow.to / group);
    senders.insert(flow.from);
    receivers.insert(flow.to);
  }
  EXPECT_EQ(flows_of(scenario).flows.size(), count);
  EXPECT_EQ(senders.size(), count);
  EXPECT_EQ(receivers.size(), count);
}

TEST(Permutation, UsesEachNicOnceEachWayEvenWithNoRoomToSpare) {
  for (int seed = 0; seed < 30; ++seed) {
    const auto read = [&](const std::string& keys) {
      return with_pattern("permutation", keys, {fmt::format("seed={}", seed)});
    };
    expect_permutation(read(""), 64, 1);
    expect_permutation(read("cross_leaf = true"), 64, 8);
    expect_permutation(read("cross_leaf = true\nnics = '0-15'"), 16, 8);
    expect_permutation(read("cross_leaf = true\nnics = ['0-11', '16-19']"), 16, 8);
    expect_permutation(read("from = '0-3'\nto = '2-5'"), 4, 1);
    EXPECT_EQ(ends_of(read("nics = [3, 9]")), "3>9 9>3");
  }
}

TEST(Permutation, FollowsTheSeedAndTheTablesPosition) {
  const Scenario scenario = parse(kFabric + kTraffic + kTraffic);
  EXPECT_EQ(ends_of(scenario), ends_of(parse(kFabric + kTraffic, {"transport.kind=roce"})));
  EXPECT_NE(ends_of(scenario), ends_of(scenario, 1));
  EXPECT_NE(ends_of(scenario), ends_of(parse(kFabric + kTraffic, {"seed=2"})));
}

TEST(Permutation, RefusesSetsThatHaveNone) {
  expect_refusals(
      {{"nics = 3", "nic3 would send to itself"},
       {"nics = [1, '0-3']", "nic1 is named twice"},
       {"nics = '0-14'\ncross_leaf = true", ":8: traffic.cross_leaf: leaf 0 holds more than half"},
       {"from = '0-3'", "needs both from and to"},
       {"from = '0-3'\nto = 4", "4 senders cannot pair up with 1"},
       {"nics = 'all'\nfrom = 0\nto = 4", "either nics, or from and to"}},
      [](const std::string& keys) { with_pattern("permutation", keys); });
}

TEST(Incast, PicksSendersFromOtherLeavesInTurn) {
  EXPECT_EQ(ends_of(with_pattern("incast", "senders = 3\nto = 49")), "0>49 8>49 56>49");
  EXPECT_EQ(ends_of(with_pattern("incast", "senders = 3", {"fabric.nics=10"})), "1>0 8>0 9>0");
  EXPECT_EQ(ends_of(with_pattern("incast", "senders = 63")), ends_of(with_pattern("incast", "")));
  const Scenario staggered = with_pattern("incast", "from = '0-2'\nto = 1\nstagger = '3us'");
  EXPECT_EQ(ends_of(staggered), "0>1 2>1");
  EXPECT_EQ(flows_of(staggered).flows[1].start, 3us);

  expect_refusals({{"senders = 64", "write 1 to 63"},
                   {"senders = 2\nfrom = 5", "give only one"},
                   {"to = [1, 2]", "one receiver"},
                   {"from = 0", "nic0 would send to itself"},
                   {"stagger = '1min'", "limit of 1h"}},
                  [](const std::string& keys) { with_pattern("incast", keys); });
  expect_refusals({{"", "needs two NICs"}, {"senders = 1", "needs two NICs"}},
                  [](const std::string& keys) { with_pattern("incast", keys, {"fabric.nics=1"}); });
}

TEST(Placement, GivesFreeNicsFirstAndThenSharesTheLowest) {
  std::string text = "[fabric]\nnics = 8\n";
  for (const char* keys : {"nics = '1,4'", "ranks = 3", "ranks = 5", "ranks = 2", ""})
    text += fmt::format("[[traffic]]\npattern = 'all-reduce'\nsize = 1\n{}\n", keys);
  std::vector<std::vector<uint32_t>> placed;
  for (const Traffic& traffic : parse(text).traffic)
    placed.push_back(std::get<Collective>(traffic.work).nics);
  EXPECT_EQ(placed, (decltype(placed){{1, 4}, {0, 2, 3}, {5, 6, 7, 0, 1}, {0, 1}, {0, 1, 2, 3, 4, 5, 6, 7}}));
}

TEST(TrafficKeys, AreRead) {
  const Scenario scenario = with_pattern(
      "permutation",
      "name = 'a<b'\nstart = '5us'\nmessage = '4KiB'\ndepth = 3\nthrough = ['p1.spine2', 'spine2']",
      {"traffic.size=5GB", "fabric.planes=2"});
  const Traffic& traffic = scenario.traffic[0];
  EXPECT_EQ(traffic.name, "a<b");
  EXPECT_EQ(traffic.pattern, "permutation");
  EXPECT_EQ(traffic.start, 5us);
  EXPECT_EQ(traffic.through,
            (std::vector<fabric::Node>{{fabric::Tier::spine, 1, 2}, {fabric::Tier::spine, 0, 2}}));
  EXPECT_EQ(flows_of(scenario).message, 4096U);
  EXPECT_EQ(flows_of(scenario).depth, 3U);
  EXPECT_EQ(flows_of(scenario).flows[63].size, 5'000'000'000U);
  EXPECT_EQ(with_pattern("incast", "through = 'spine0'", {"transport.kind=roce"}).warnings.size(), 1U);
}

TEST(TrafficKeys, AreChecked) {
  expect_refusals({{"traffic.pattern=permutaton", "did you mean 'permutation'?"},
                   {"traffic.pattern=unset", "'pattern' is missing"},
                   {"traffic.size=unset", "never end; give them a size, or give the scenario a duration"},
                   {"traffic.size=2M", "ambiguous"},
                   {"traffic.size=-1", "negative"},
                   {"traffic.size=18446744073709551615", "out of range"},
                   {"traffic.start=5", "has no unit"},
                   {"traffic.start=2h", "out of range; write 0 ns to 1h"},
                   {"traffic.start=1h", "the run is over by then"},
                   {"traffic.message=0", "out of range; write 1 B to 1 GiB"},
                   {"traffic.depth=0", "write 1 to 65536"},
                   {"traffic.name=\"a\\nb\"", "without control characters"},
                   {"traffic.through=p0.leaf1", "'p0.leaf1' is not a spine"},
                   {"traffic.through=spine8", "spine8"},
                   {"traffic.through=[]", "the list is empty"}},
                  [](const std::string& change) { parse(kFabric + kTraffic, {change}); });
  expect_refusals({{"fabric.forwarding=ecmp", "needs forwarding = \"srv6\""},
                   {"duration=5us", ":7: traffic.start: the run is over by then"}},
                  [](const std::string& change) {
                    with_pattern("incast", "start = '5us'\nthrough = 'spine0'", {change});
                  });
  expect_refusals({{"transport.qps=1024", "needs 16777216 QPs"}},
                  [](const std::string& change) { parse("fabric.nics = 16384\n" + kTraffic, {change}); });
}

// Each table is one line, from line 3 on.
Scenario with_waits(const std::string& lines) {
  std::string toml = "duration = '1s'\ntraffic = [\n";
  for (size_t at = 0; at < lines.size(); at = lines.find(';', at) + 1)
    toml += "{pattern = 'pair', from = 0, to = 1, " + lines.substr(at, lines.find(';', at) - at) + "},\n";
  return parse(toml + "]\n" + kFabric);
}

TEST(After, ResolvesNamesInEitherDirection) {
  const Scenario scenario =
      with_waits("name = 'c', after = ['b', 'pair', 'b']; size = 1; size = 1, name = 'b', after = 'pair';");
  EXPECT_EQ(scenario.traffic[0].after, (std::vector<uint32_t>{1, 2}));
  EXPECT_EQ(scenario.traffic[1].followers, (std::vector<uint32_t>{0, 2}));
}

TEST(After, RefusesWaitsThatCouldNotEnd) {
  expect_refusals(
      {{"size = 1, name = 'first'; after = 'frist';",
        ":4: traffic.after: no traffic is called 'frist'; did you mean 'first'?"},
       {"size = 1, name = 'a', after = 'a';", ":3: traffic.after: this cycle can never start: 'a' after 'a'"},
       {"after = 'a'; size = 1, name = 'a', after = ['x', 'b']; size = 1, name = 'b', after = 'c';"
        "size = 1, name = 'c', after = 'a'; size = 1, name = 'x';",
        ":4: traffic.after: this cycle can never start: 'a' after 'b' after 'c' after 'a'; remove"},
       {"name = 'a'; after = 'a';", "'a' never ends"},
       {"name = 'a'; name = 'a';", ":4: traffic.name: an earlier table is also called 'a'"},
       {"size = 1; after = 'pair';", "several tables have the pattern 'pair'"},
       {"after = 0;", "expected text"}},
      with_waits);
}

TEST(After, ShortensALongCycle) {
  std::string lines;
  for (int at = 0; at < 2000; ++at)
    lines += fmt::format("size = 1, name = '{}', after = '{}';", at, (at + 1) % 2000);
  expect_refusals({{lines, "'7' after 1992 more after '0'"}}, with_waits);
}

}  // namespace
}  // namespace mrc::scenario::test
