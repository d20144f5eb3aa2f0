#include <fmt/core.h>

#include "sim/workload/job_runs.hpp"

namespace mrc::workload::test {
namespace {

using Spans = std::vector<Ticks>;

Spans times_of(const std::string& keys) { return run_whole("ranks = 4, " + keys).collective.value().times; }

TEST(CollectiveWorkload, TimesMatchHandArithmetic) {
  // Each round is the block and a trip, and the last acknowledgement is one more trip.
  EXPECT_EQ(times_of("pattern = 'all-reduce', size = 4000"), Spans{6 * 2us + 1us});
  EXPECT_EQ(times_of("pattern = 'all-gather', size = 4000"), Spans{3 * 2us + 1us});
  EXPECT_EQ(times_of("pattern = 'reduce-scatter', size = 8000"), Spans{3 * 3us + 1us});
  EXPECT_EQ(times_of("pattern = 'all-reduce', size = 4000, algorithm = 'halving-doubling'"),
            Spans{3us + 2us + 2us + 3us + 1us});
  EXPECT_EQ(times_of("pattern = 'send-receive', size = 5000, start = '1ms'"), Spans{7us});
}

TEST(CollectiveWorkload, ChunksHideTheTrips) {
  EXPECT_EQ(times_of("pattern = 'all-reduce', size = 40000"), Spans{6 * 11us + 1us});
  EXPECT_EQ(times_of("pattern = 'all-reduce', size = 40000, chunk = 1000"), Spans{60us + 2us});
}

TEST(CollectiveWorkload, ParallelBoundsTheOpenTransfers) {
  EXPECT_EQ(times_of("pattern = 'all-to-all', size = 1000, parallel = 1"), Spans{9us});
  EXPECT_EQ(times_of("pattern = 'all-to-all', size = 1000, parallel = 2"), Spans{6us});
  FakeHosts hosts{job_scenario("pattern = 'all-to-all', size = 1000, parallel = 2")};
  hosts.run(10us);
  std::map<results::Flow::State, uint64_t> states;
  for (const results::Flow& flow : hosts.traffic[0].flows) ++states[flow.state];
  EXPECT_EQ(states[results::Flow::State::done], 16U * 6);
  EXPECT_EQ(states[results::Flow::State::running], 16U * 2);
  EXPECT_EQ(hosts.traffic[0].workload->demand().open_flows, 16U * 2);
}

TEST(CollectiveWorkload, TheWarmUpIsNotCounted) {
  const results::Collective job =
      run_whole("pattern = 'all-reduce', ranks = 8, groups = 2, size = 4000, warmup = 2, iterations = 3")
          .collective.value();
  EXPECT_EQ(job.times, Spans(3, 13us));
  EXPECT_EQ(job.ranks, 4U);
  EXPECT_DOUBLE_EQ(job.algorithm_bandwidth, 4000 * 8 / 13e-6);
  EXPECT_DOUBLE_EQ(job.bus_bandwidth, 1.5 * job.algorithm_bandwidth);
  EXPECT_EQ(job.bus_bandwidth_by_group, std::vector(2, job.bus_bandwidth));
}

TEST(CollectiveWorkload, EveryShapeEndsWithEveryFlowDone) {
  for (const char* pattern :
       {"all-reduce'", "all-gather'", "reduce-scatter'", "all-to-all'", "send-receive'",
        "all-reduce', algorithm = 'halving-doubling', chunk = 256",
        "all-gather', algorithm = 'halving-doubling'", "reduce-scatter', algorithm = 'halving-doubling'"}) {
    for (const char* ranks : {"2", "7", "12, groups = 2, placement = 'scattered'"}) {
      for (const char* size : {"0", "3", "5001, iterations = 3"})
        run_whole(fmt::format("pattern = '{}, ranks = {}, size = {}", pattern, ranks, size));
    }
  }
}

TEST(CollectiveWorkload, HugeTransfersAreCutUpAndQueuedAFewAtATime) {
  run_whole("pattern = 'all-to-all', ranks = 2, size = '9GiB'");
  FakeHosts hosts{job_scenario("pattern = 'all-gather', ranks = 2, size = '1GiB'")};
  hosts.run();
  EXPECT_EQ(hosts.traffic[0].connections[0].writes.size(), 4096U);
  EXPECT_EQ(hosts.traffic[0].connections[0].most_outstanding, 512U);
}

TEST(CollectiveWorkload, WithoutASizeItRepeats) {
  FakeHosts hosts{job_scenario("pattern = 'all-gather', ranks = 2", "duration = '10ms'")};
  hosts.run(10ms);
  EXPECT_FALSE(hosts.traffic[0].workload->demand().bytes);
  EXPECT_EQ(reported(hosts).collective.value().times, Spans(9, 1'048'576ns + 2us));
  EXPECT_EQ(hosts.undone(), "");
}

TEST(CollectiveWorkload, SaysWhoWaitedForWhom) {
  FakeHosts hosts{job_scenario("pattern = 'all-reduce', nics = '8-11', size = 4000, iterations = 2")};
  hosts.traffic[0].connections[1].doomed = true;
  hosts.run();
  EXPECT_EQ(hosts.undone(),
            "4 of 4 ranks had not finished; the furthest behind was nic10, which waited for data "
            "from nic9 (round 1 of 6) in iteration 1 of 2");
  EXPECT_EQ(reported(hosts).collective.value().bus_bandwidth, 0);
  EXPECT_EQ(FakeHosts{job_scenario("pattern = 'all-reduce', size = 1, start = '2ms'")}.undone(),
            "it was to start at 2 ms");
}

TEST(CollectiveWorkload, DemandIsKnownBeforeAnythingIsAllocated) {
  const auto demand = [](const std::string& keys) {
    const scenario::Scenario scenario = job_scenario(keys, "", 131'072);
    return make_workload(scenario, 0)->demand();
  };
  const Demand ring = demand("pattern = 'all-reduce', size = '1TiB', iterations = 1000000");
  EXPECT_DOUBLE_EQ(ring.bytes.value(), 2 * 131'071 * 0x1p40 * 1e6);
  EXPECT_EQ(ring.open_flows, 131'072U);
  EXPECT_GT(demand("pattern = 'all-reduce', size = 1").writes, 3.4e10);
  EXPECT_LT(demand("pattern = 'all-reduce', size = '1GiB'").own_memory, 131'072U * 500);
  EXPECT_GT(demand("pattern = 'send-receive', size = 1, iterations = 1000000").own_memory, uint64_t{1} << 39);
}

}  // namespace
}  // namespace mrc::workload::test
