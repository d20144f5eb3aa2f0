// Congestion control and load balancing on whole fabrics.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "protocol/engine/algorithms.hpp"
#include "sim/simulator/runs.hpp"

namespace mrc::sim::test {
namespace {

const std::string kBusyFabric = R"(
  [fabric]
  nics = 32
  planes = 2
  nics_per_leaf = 8
  [[traffic]]
  pattern = "permutation"
  cross_leaf = true
  size = "8MiB"
)";

const std::string kManyToOne = R"(
  [fabric]
  nics = 32
  planes = 1
  nics_per_leaf = 8
  [[traffic]]
  pattern = "incast"
  senders = 16
)";

double seconds(const Outcome& run) { return std::chrono::duration<double>(run.finish).count(); }

TEST(Algorithms, EveryControllerFillsABottleneckAndResendsLessThanNone) {
  const auto run = [](std::string_view name) {
    return Outcome(kManyToOne, {"traffic.0.size=1MB", fmt::format("transport.congestion={}", name)});
  };
  const Outcome uncontrolled = run("none");
  for (const std::string_view name : engine::controller_names()) {
    if (name == "none") continue;
    const Outcome controlled = run(name);
    EXPECT_TRUE(controlled.complete) << name;
    EXPECT_LT(seconds(controlled), 1.2 * 16 * 8e6 / 100e9) << name;
    EXPECT_LT(3 * controlled.packets.retransmitted, uncontrolled.packets.retransmitted) << name;
  }
}

TEST(Algorithms, EveryBalancerLeavesADeadSpineAndTheDefaultASlowOneBest) {
  const auto finish = [](const std::string& trouble, std::string_view name) {
    const Outcome run(kBusyFabric + trouble, {fmt::format("transport.balancing={}", name)});
    EXPECT_TRUE(run.complete) << name;
    return seconds(run);
  };
  const std::string slow = fault("p0.spine1", "slow", "speed = '10%'");
  for (const std::string_view name : engine::balancer_names()) {
    EXPECT_LT(finish(fault("p0.spine1", "silent"), name), 1.5 * finish("", "default")) << name;
    if (name == "default") continue;
    EXPECT_LT(finish(slow, "default"), finish(slow, name)) << name;
  }
}

TEST(Congestion, ASlowSpineCostsHardlyMoreThanADeadOne) {
  const double dead = seconds(Outcome(kBusyFabric + fault("p0.spine1", "silent")));
  for (const int percent : {2, 10, 50}) {
    const Outcome slow(kBusyFabric + fault("p0.spine1", "slow", fmt::format("speed = '{}%'", percent)));
    EXPECT_LT(seconds(slow), 1.1 * dead) << percent;
  }
}

TEST(Congestion, ASlowedReceiverGetsWhatIsLeftOfItsLink) {
  for (const int percent : {5, 10, 30}) {
    const Outcome run(kManyToOne + fault("nic0", "slow", fmt::format("speed = '{}%'", percent)),
                      {"traffic.0.senders=1", "duration=10ms"});
    EXPECT_GT(run.first.goodput_gbps.mean, 0.9 * percent);
  }
}

// Its port is always ready, and so was given every acknowledgement that found the live one busy.
TEST(Congestion, OneSilentPlaneOfTwoStallsNoQp) {
  for (int seed = 1; seed <= 12; ++seed) {
    const Outcome run(kBusyFabric + fault("p0", "silent", "at = '50us'"),
                      {"traffic.0.size=1MB", "transport.timeout=5ms", fmt::format("seed={}", seed)});
    EXPECT_TRUE(run.complete) << seed;
    EXPECT_LT(seconds(run), 500e-6) << seed;
  }
}

// Marks on the live spine had all of its EVs skipped, which sent every probe to the dead one.
TEST(Congestion, NoSenderStallsBesideOneDeadSpineOfTwo) {
  const Outcome run("seed = 1221\nduration = '3ms'\n" + kManyToOne + fault("p0.spine0", "silent"),
                    {"fabric.nics=16", "fabric.nics_per_leaf=4", "fabric.uplinks=2",
                     "fabric.link_rate=400Gb/s", "traffic.0.senders=7"});
  EXPECT_GT(run.first.goodput_gbps.min, 0.7 * run.first.goodput_gbps.mean);
}

TEST(Congestion, NearAndFarSendersGetEvenShares) {
  const Outcome run(kManyToOne, {"traffic.0.senders=31", "duration=10ms"});
  EXPECT_GT(run.first.goodput_gbps.min, 0.8 * 96 / 31);
}

TEST(Congestion, AnAllToAllKeepsTheLinksBusy) {
  const Outcome run(
      "[fabric]\nnics = 48\nplanes = 4\nnics_per_leaf = 8\n[[traffic]]\npattern = 'all-to-all'\nsize = "
      "'256KiB'\n");
  EXPECT_LT(seconds(run), 47 * 8 * 262'144 / (0.85 * 400e9));
}

}  // namespace
}  // namespace mrc::sim::test
