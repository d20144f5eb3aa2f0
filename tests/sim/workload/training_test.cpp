#include <fmt/core.h>

#include <numeric>
#include <set>

#include "sim/workload/job_runs.hpp"
#include "sim/workload/straggler.hpp"

namespace mrc::workload::test {
namespace {

using results::Phase;

// The pace of this fabric is so slow that the fake hosts never fall short of it.
results::Training train(const std::string& keys, const std::string& top = "") {
  FakeHosts hosts{job_scenario("pattern = 'training', " + keys, top + "\nfabric.link_rate = '100Mb/s'")};
  hosts.run();
  return reported(hosts, 1s).training.value();
}

constexpr const char* kFourRanks = "ranks = 4, compute = '100us', jitter = '0%', size = 4000, steps = 3";

TEST(TrainingWorkload, AStepIsComputeAnAllReduceAndABarrier) {
  const results::Training job = train(std::string{kFourRanks} + ", start = '1ms', price_per_gpu_hour = 3");
  ASSERT_EQ(job.steps.size(), 3U);
  for (const results::Training::Step& step : job.steps) {
    EXPECT_EQ(step.time, 1us + 100us + 13us + 1us);
    EXPECT_FALSE(step.slow || step.straggler);
  }
  EXPECT_EQ(job.steps[1].start, 1115us);
  EXPECT_FALSE(job.death);
  EXPECT_NEAR(job.idle_share, 15.0 / 115, 1e-9);
  EXPECT_NEAR(std::accumulate(job.share_by_phase.begin(), job.share_by_phase.end(), 0.0), 1, 1e-9);
  EXPECT_DOUBLE_EQ(job.cost.run, 4 * 3 * 345e-6 / 3600);
  EXPECT_NEAR(job.cost.idle / job.cost.run, 15.0 / 115, 1e-9);
  EXPECT_DOUBLE_EQ(job.cost.day, 4 * 3 * 24);
  EXPECT_NEAR(job.cost.idle_per_day, 288 * 15.0 / 115, 1e-6);
  EXPECT_DOUBLE_EQ(job.cost.steps_per_day, 86400 / 115e-6);
  EXPECT_EQ(job.cost.slow_per_day, 0);
}

TEST(TrainingWorkload, MicroBatchesShrinkThePipelinesBubble) {
  const auto step = [](int micro_batches) {
    const std::string keys =
        "ranks = 3, pipeline_parallel = 3, compute = '1200us', jitter = '0%', "
        "activation_size = 0, steps = 1, micro_batches = ";
    return to_microseconds(train(keys + std::to_string(micro_batches)).steps.at(0).time);
  };
  EXPECT_NEAR(step(1), 3 * 1200 + 4, 0.01);
  EXPECT_NEAR(step(8), (8 + 2) * 150 + 10, 10);
}

TEST(TrainingWorkload, EachPassDispatchesAndCombines) {
  const results::Training job = train(
      "ranks = 2, expert_parallel = 2, expert_size = 1000, compute = '60us', jitter = '0%', micro_batches = "
      "2");
  EXPECT_NEAR(to_microseconds(job.steps.at(0).time), 1 + 60 + 2 * 4 * 3 + 1, 0.01);
}

TEST(TrainingWorkload, EveryGridEndsWithEveryFlowDone) {
  for (const int data : {1, 2, 3}) {
    for (const auto& [expert, pipeline] : {std::pair{1, 2}, {2, 1}, {2, 2}, {1, 5}, {4, 1}}) {
      for (const char* more : {"micro_batches = 1", "micro_batches = 3, algorithm = 'halving-doubling'"}) {
        run_whole(
            fmt::format("pattern = 'training', steps = 2, size = 999, data_parallel = {}, "
                        "expert_parallel = {}, pipeline_parallel = {}, {}",
                        data, expert, pipeline, more));
      }
    }
  }
}

TEST(TrainingWorkload, ExpertsAreNeighboursAndStagesAreFarthest) {
  const FakeHosts hosts{job_scenario("pattern = 'training', expert_parallel = 2, pipeline_parallel = 2")};
  std::multiset<uint32_t> peers;
  for (const results::Flow& flow : hosts.traffic[0].flows)
    if (flow.from == 15) peers.insert(flow.to);
  EXPECT_EQ(peers, (std::multiset<uint32_t>{14, 9, 7}));
}

TEST(TrainingWorkload, JitterFollowsTheSeed) {
  const auto times = [](const char* seed) {
    std::vector<Ticks> spans;
    for (const auto& step : train("ranks = 4, compute = '1ms', jitter = '10%', size = 4000", seed).steps) {
      EXPECT_TRUE(step.time > 1015us && step.time <= 1115us);
      spans.push_back(step.time);
    }
    return spans;
  };
  const std::vector<Ticks> first = times("seed = 1");
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 10U);
  EXPECT_EQ(first, times("seed = 1"));
  EXPECT_NE(first, times("seed = 2"));
}

TEST(TrainingWorkload, ASlowRankIsNamedInEveryStep) {
  const results::Training job =
      train(std::string{kFourRanks} + ", nics = '8-11', slow_rank = 2, slowdown = 1.5");
  ASSERT_EQ(job.steps.size(), 3U);
  for (const results::Training::Step& step : job.steps) {
    const results::Training::Straggler straggler = step.straggler.value();
    EXPECT_EQ(straggler.nic, 10U);
    EXPECT_EQ(straggler.phase, Phase::compute);
    EXPECT_NEAR(to_microseconds(straggler.delay), 50, 0.01);
  }
}

TEST(TrainingWorkload, ALongWaitWouldEndTheJob) {
  const std::string keys = std::string{kFourRanks} + ", slow_rank = 2, slowdown = 3, timeout = ";
  EXPECT_FALSE(train(keys + "'250us'").death);
  const results::Training job = train(keys + "'150us'");
  EXPECT_EQ(job.death.value().time, 250us);
  EXPECT_EQ(job.death.value().cause, "nic0 had waited 150 us in the gradient phase of step 0");
  EXPECT_EQ(job.steps.size(), 3U);
}

TEST(TrainingWorkload, SaysWhoWaitedForWhom) {
  const auto undone = [](const std::string& keys, uint32_t doomed) {
    FakeHosts hosts{job_scenario("pattern = 'training', ranks = 4, " + keys)};
    hosts.traffic[0].connections[doomed].doomed = true;
    hosts.run();
    return hosts.undone();
  };
  EXPECT_EQ(undone("steps = 2", 2),
            "0 of 2 steps had ended; in the gradient phase, nic3 waited for data from nic2 (round 1 of 6)");
  EXPECT_EQ(undone("pipeline_parallel = 4", 2),
            "0 of 10 steps had ended; in the pipeline phase, nic2 waited for data from nic1");
  EXPECT_EQ(undone("pipeline_parallel = 4", 3),
            "0 of 10 steps had ended; in the pipeline phase, nic1 waited for data from nic2");
}

// Twelve ranks, of which those given lost 100 us toward another.
results::Training::Straggler judge(const std::vector<std::pair<uint32_t, uint32_t>>& losses) {
  std::vector<StepAccount> accounts(12);
  std::vector<uint32_t> nics(12);
  std::iota(nics.begin(), nics.end(), 0);
  for (const auto& [from, to] : losses) accounts[from].add_lost(Phase::expert, to, 100us);
  return find_straggler(accounts, nics).straggler;
}

TEST(Straggler, TwoSlowConnectionsNameTheNicTheyShare) {
  for (const auto& straggler : {judge({{4, 5}, {5, 6}}), judge({{1, 5}, {9, 5}})}) {
    EXPECT_EQ(straggler.nic, 5U);
    EXPECT_EQ(straggler.phase, Phase::expert);
    EXPECT_FALSE(straggler.toward);
  }
}

TEST(Straggler, OneSlowConnectionNamesBothEnds) {
  EXPECT_EQ(judge({{7, 2}}).nic, 7U);
  EXPECT_EQ(judge({{7, 2}}).toward, 2U);
}

TEST(Straggler, EqualLossesNameNobodyUnlessTheyPointOneWay) {
  std::vector<std::pair<uint32_t, uint32_t>> ring;
  std::vector<std::pair<uint32_t, uint32_t>> star;
  for (uint32_t rank = 0; rank < 12; ++rank) {
    ring.emplace_back(rank, (rank + 1) % 12);
    star.emplace_back(rank, rank == 8 ? 3 : 8);
  }
  EXPECT_EQ(judge(ring).delay, 0us);
  EXPECT_EQ(judge(star).nic, 8U);
  EXPECT_EQ(judge(star).delay, 100us);
}

}  // namespace
}  // namespace mrc::workload::test
