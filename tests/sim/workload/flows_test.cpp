#include <fmt/core.h>

#include "sim/scenario/reader.hpp"
#include "sim/workload/divisible.hpp"
#include "sim/workload/fake_hosts.hpp"

namespace mrc::workload::test {
namespace {

using scenario::kNoTrigger;
using scenario::Trigger;
using Times = std::vector<int64_t>;
using Sizes = std::vector<uint32_t>;

// Each table is its keys on one line.
scenario::Scenario with_tables(const std::vector<std::string>& tables) {
  std::string toml = "duration = '1h'\nfabric.nics = 256\ntraffic = [";
  for (const std::string& table : tables) toml += "{" + table + "},";
  return scenario::parse(toml + "]");
}

scenario::Scenario one_flow(const std::string& keys) {
  return with_tables({"pattern = 'pair', from = 0, to = 1, " + keys});
}

scenario::Scenario with_flows(scenario::Flows flows) {
  scenario::Scenario scenario = one_flow("size = 1");
  scenario.traffic[0].work = std::move(flows);
  return scenario;
}

// In nanoseconds, or -1.
Times starts(const FakeHosts& hosts, size_t traffic = 0) {
  Times times;
  for (const results::Flow& flow : hosts.traffic[traffic].flows)
    times.push_back(flow.state == FakeHosts::State::waiting ? -1 : to_time(flow.start).count());
  return times;
}

FakeHosts::Connection run_one_flow(const std::string& keys) {
  FakeHosts hosts{one_flow(keys)};
  hosts.run();
  EXPECT_EQ(hosts.traffic[0].flows[0].state, FakeHosts::State::done) << keys;
  EXPECT_EQ(hosts.undone(), "");
  return hosts.traffic[0].connections[0];
}

TEST(FlowWrites, CoverEverySizeExactly) {
  EXPECT_EQ(run_one_flow("size = 0").writes, Sizes{0});
  EXPECT_EQ(run_one_flow("size = 1").writes, Sizes{1});
  EXPECT_EQ(run_one_flow("size = '1GiB'").writes, Sizes{kLargestWrite});
  EXPECT_EQ(run_one_flow("size = 1073741825").writes, (Sizes{kLargestWrite, 1}));
  EXPECT_EQ(run_one_flow("size = '5GiB'").writes, Sizes(5, kLargestWrite));
  EXPECT_EQ(run_one_flow("size = 10, message = 100").writes, Sizes{10});
  for (const int depth : {1, 2, 3, 4}) {
    const auto connection = run_one_flow(fmt::format("size = 250, message = 100, depth = {}", depth));
    EXPECT_EQ(connection.writes, (Sizes{100, 100, 50}));
    EXPECT_EQ(connection.most_outstanding, static_cast<uint32_t>(std::min(depth, 3)));
  }
}

TEST(FlowWrites, CoverSeveralRoundTripsUnlessADepthIsGiven) {
  EXPECT_EQ(run_one_flow("size = '5GiB'").most_outstanding, 2U);
  const double round_trip = 800e9 / 8 * to_seconds(base_round_trip(one_flow("size = 1").fabric));
  const double outstanding = 4096.0 * run_one_flow("size = '20MB', message = 4096").most_outstanding;
  EXPECT_GT(outstanding, 4 * round_trip);
  EXPECT_LT(outstanding, 10 * round_trip);
}

TEST(FlowWrites, NeverEndWithoutASize) {
  FakeHosts hosts{one_flow("message = 1000, depth = 1")};
  hosts.run(300us);
  EXPECT_EQ(hosts.traffic[0].connections[0].writes, Sizes(100, 1000));
  EXPECT_FALSE(hosts.traffic[0].connections[0].closed);
  EXPECT_EQ(hosts.undone(), "");
  EXPECT_FALSE(hosts.traffic[0].workload->demand().bytes);
}

TEST(FlowStarts, KeepTheirTimesWithOneWakeForEachSender) {
  auto scenario = with_flows({{{0, 1, 10, 7us}, {2, 1, 10, 3us}, {0, 2, 10, 2us}, {0, 3, 10, 7us}}});
  scenario.traffic[0].start = 100us;
  FakeHosts hosts{scenario};
  EXPECT_EQ(hosts.pending(), 2U);
  hosts.run();
  EXPECT_EQ(starts(hosts), (Times{107'000, 103'000, 102'000, 107'000}));
}

TEST(FlowTriggers, AreInstantOnOneNicAndTakeATripToAnother) {
  FakeHosts hosts{with_flows({.flows = {{0, 1, 500, {}, kNoTrigger, 0, 1},
                                        {0, 2, 500, {}, 0},
                                        {1, 2, 500, {}, 1},
                                        {3, 2, 500, 40ns, 1}},
                              .triggers = {{}, {}},
                              .message = 100})};
  hosts.run();
  EXPECT_EQ(starts(hosts), (Times{0, 2500, 1500, 2540}));
  EXPECT_EQ(hosts.traffic[0].connections[0].notifications, 1U);
  EXPECT_FALSE(hosts.traffic[0].workload->notifies(1));
}

TEST(FlowTriggers, ABarrierOpensOnceAtItsCount) {
  scenario::Flows flows{.triggers = {{Trigger::Kind::barrier, 2}, {}}};
  for (const uint64_t size : {1000, 5000, 9000}) flows.flows.push_back({0, 1, size, {}, kNoTrigger, 0});
  flows.flows.push_back({0, 2, 10, {}, 0, 1});  // nothing waits for trigger 1
  FakeHosts hosts{with_flows(flows)};
  hosts.run();
  EXPECT_EQ(starts(hosts), (Times{0, 0, 0, 7000}));
  EXPECT_EQ(hosts.traffic[0].connections[3].writes, Sizes{10});
}

TEST(FlowTriggers, AMultishotReleasesOneWaiterForEachSignal) {
  scenario::Flows flows{.triggers = {{Trigger::Kind::multishot}}};
  for (const uint32_t waits_for : {0U, kNoTrigger, 0U, 0U})
    flows.flows.push_back({0, 1, 0, {}, waits_for, 0});
  FakeHosts hosts{with_flows(flows)};
  hosts.run();
  EXPECT_EQ(starts(hosts), (Times{2000, 0, 4000, 6000}));
  EXPECT_EQ(hosts.undone(), "");
}

TEST(FlowDependencies, WaitForEveryFlowOfEveryEarlierTable) {
  FakeHosts hosts{with_tables({
      "name = 'last', pattern = 'pair', from = [4, 5], to = 6, size = 0, after = ['a', 'b'], start = '10us'",
      "name = 'a', pattern = 'incast', from = '1-3', size = 0, stagger = '20us'",
      "name = 'b', pattern = 'pair', from = 4, to = 5, size = 0",
      "pattern = 'pair', from = 9, to = 5, size = 0, after = 'b'",
  })};
  hosts.run();
  EXPECT_EQ(starts(hosts, 1), (Times{0, 20'000, 40'000}));
  EXPECT_EQ(starts(hosts, 0), (Times{53'000, 54'000}));
  EXPECT_EQ(starts(hosts, 3), Times{3000});
}

TEST(FlowDependencies, CostANoteForEachFlowAndNotForEachPair) {
  FakeHosts hosts{with_tables(
      {"name = 'a', pattern = 'permutation', size = 1", "pattern = 'permutation', size = 1, after = 'a'"})};
  hosts.run();
  EXPECT_EQ(hosts.undone(1), "");
  EXPECT_EQ(hosts.told, 256U + 1 + 256);
}

TEST(FlowReport, NamesTheFlowThatIsFurthestBehind) {
  FakeHosts hosts{
      with_flows({.flows = {{0, 1, 8000}, {2, 3, 9000}, {4, 5, 10}, {6, 7, 10, 1ms}}, .message = 1000})};
  hosts.run(5500ns);
  EXPECT_EQ(hosts.undone(),
            "2 of 4 flows had not finished; the flow from nic2 to nic3 had delivered 44% of 9 kB\n"
            "1 of 4 flows had not started; the flow from nic6 to nic7 was due at 1 ms");
}

TEST(FlowReport, TracesAChainOfWaitersToTheFailure) {
  FakeHosts hosts{with_flows({.flows = {{4, 5, 1, {}, 1},
                                        {2, 3, 1, {}, 0, 1},
                                        {6, 7, 1, {}, kNoTrigger, 0},
                                        {0, 1, 1, {}, kNoTrigger, 0}},
                              .triggers = {{Trigger::Kind::barrier, 2}, {}}})};
  hosts.traffic[0].connections[3].doomed = true;
  hosts.run();
  EXPECT_EQ(hosts.undone(),
            "2 of 4 flows had not started; the flow from nic2 to nic3 waited for a trigger that had 1 of 2 "
            "signals, because the flow from nic0 to nic1 failed");
}

TEST(FlowReport, NamesOnlyTheEarlierTablesThatDidNotEnd) {
  FakeHosts hosts{
      with_tables({"name = 'fine', pattern = 'pair', from = 0, to = 1, size = 1",
                   "name = 'doomed', pattern = 'pair', from = 0, to = 1, size = 1",
                   "pattern = 'pair', from = 2, to = 3, size = 1, after = ['fine', 'doomed']",
                   "pattern = 'pair', from = 2, to = 3, size = 1, after = 'fine', start = '1s'"})};
  hosts.traffic[1].connections[0].doomed = true;
  hosts.run(1ms);
  EXPECT_EQ(hosts.undone(2), "its flow had not started; the flow from nic2 to nic3 waited for 'doomed'");
  EXPECT_EQ(hosts.undone(3),
            "its flow had not started; the flow from nic2 to nic3 was not yet due after the end of 'fine'");
}

TEST(FlowDemand, CountsOnlyFlowsThatOverlap) {
  const auto demand = [](const std::string& stagger) {
    const auto scenario =
        with_tables({"pattern = 'incast', senders = 100, size = '1MB', stagger = " + stagger});
    return make_workload(scenario, 0)->demand();
  };
  const Demand together = demand("0");
  EXPECT_EQ(together.bytes, 100e6);
  EXPECT_EQ(together.senders, 100U);
  EXPECT_EQ(together.receivers, 1U);
  EXPECT_EQ(together.open_flows, 100U);
  EXPECT_GT(demand("'1us'").open_flows, 90U);
  EXPECT_EQ(demand("'1ms'").open_flows, 1U);
}

TEST(FlowDemand, CountsSmallWritesAndDeepQueuesOnEveryQp) {
  const auto demand = [](const std::string& keys) {
    scenario::Scenario scenario = one_flow(keys);
    scenario.transport.qps = 4;
    return make_workload(scenario, 0)->demand();
  };
  EXPECT_EQ(demand("size = '1MB', message = 10").writes, 400'000);
  EXPECT_NEAR(demand("message = 1").writes, 3.6e12, 1e10);  // an hour of headers at 800 Gb/s
  EXPECT_GT(demand("depth = 65536").own_memory, 16'000'000U);
  EXPECT_LT(demand("depth = 65536, size = 1").own_memory, 1000U);
}

// All that the author of a workload has to write.
class Idle final : public Workload {
  uint64_t flow_count() const override { return 0; }
  Demand demand() const override { return {}; }
  void begin(const Wake& /*wake*/) override {}
  Ends ends(uint32_t /*flow*/) const override { return {}; }
  bool notifies(uint32_t /*flow*/) const override { return false; }
  void on_wake(NicContext& /*context*/, uint64_t /*token*/) override {}
  void on_written(NicContext& /*sender*/, uint32_t /*flow*/) override {}
  void on_received(NicContext& /*receiver*/, uint32_t /*flow*/) override {}
  std::vector<std::string> report(Ticks /*end*/, std::span<const results::Flow> /*flows*/,
                                  results::Traffic& /*traffic*/) const override {
    return {};
  }
};

TEST(Workloads, OneThatCannotBeDividedIsRefusedByName) {
  Idle idle;
  try {
    as_divisible(idle, {.name = "mine"});
    FAIL();
  } catch (const BadInput& error) {
    EXPECT_TRUE(std::string_view{error.what()}.starts_with("the traffic 'mine' cannot be divided"))
        << error.what();
  }
}

}  // namespace
}  // namespace mrc::workload::test
