// What MRC is meant to do on a whole fabric, and what each mechanism contributes.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "sim/simulator/runs.hpp"

namespace mrc::sim::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

const std::string kFullLoad = R"(
  duration = "300us"
  [fabric]
  nics = 32
  planes = 4
  nics_per_leaf = 8
  [[traffic]]
  pattern = "permutation"
  cross_leaf = true
)";

const std::string kIncast = R"(
  [fabric]
  nics = 256
  planes = 1
  nics_per_leaf = 16
  [[traffic]]
  pattern = "incast"
  senders = 200
  size = "200kB"
)";

std::string fault(const std::string& where, const std::string& kind, const std::string& more = "") {
  return "[[fault]]\nwhere = '" + where + "'\nkind = '" + kind + "'\n" + more + '\n';
}

TEST(Behaviour, ASilentSpineIsLeftWithinMicroseconds) {
  const Outcome run{kFullLoad + fault("p1.spine3", "silent", "at = '100us'")};
  EXPECT_TRUE(run.complete);
  EXPECT_LE(run.first.longest_pause_us, 60);
  EXPECT_GT(run.packets.lost, 0U);
  const auto retired = [&](bool on_that_spine) {
    return std::count_if(
        run.path_events.begin(), run.path_events.end(), [&](const results::PathEvent& event) {
          return !event.good && on_that_spine == (event.through == fabric::Node{fabric::Tier::spine, 1, 3});
        });
  };
  EXPECT_GE(retired(true), 32 * 4);
  EXPECT_LE(retired(false), retired(true) / 10);
}

TEST(Behaviour, APortThatGoesDownCostsItsShareUntilItIsBack) {
  for (const std::string port : {"nic0.p2", "nic16.p2"}) {
    const Outcome run{kOneFlow + fault(port, "down", "at = '100us'\nuntil = '400us'"), {"duration=700us"}};
    EXPECT_NEAR(run.gbps(200us, 400us), 700 * kEfficiency, 7) << port;
    EXPECT_NEAR(run.gbps(500us, 700us), 800 * kEfficiency, 7) << port;
  }
}

TEST(Behaviour, RandomLossCostsLittle) {
  const auto share = [](const std::string& loss) {
    const Outcome run{kOneFlow + fault("all", "loss", "loss = '" + loss + "'"),
                      {"duration=1ms", "interval=100us"}};
    return run.gbps(100us, 1ms) / (800 * kEfficiency);
  };
  EXPECT_GE(share("0.1%"), 0.95);
  EXPECT_GE(share("1%"), 0.80);
}

TEST(Behaviour, FlowsFinishUnderAnyLoss) {
  for (const char* loss : {"0.0001%", "3%", "10%", "40%"}) {
    const Outcome run{kOneFlow + fault("all", "loss", fmt::format("loss = '{}'", loss)),
                      {"traffic.0.size=300kB", "traffic.0.from=0-15", "traffic.0.to=16-31"}};
    EXPECT_TRUE(run.complete) << loss;
    EXPECT_EQ(run.first.bytes, 16 * 300'000U);
  }
}

TEST(Behaviour, ALargeIncastKeepsItsLinkBusyAndBlamesNoPath) {
  const Outcome run{kIncast};
  const double bound_us = 200 * 200e3 * 8 / (100e3 * kEfficiency);
  EXPECT_GE(run.first.fct_us.max, bound_us);
  EXPECT_LE(run.first.fct_us.max, 1.1 * bound_us);
  EXPECT_EQ(run.paths.evs_retired, 0U);
}

TEST(Behaviour, ASmallIncastIsSharedEvenlyWithFewTrims) {
  for (const char* senders : {"3", "7", "12"}) {
    const Outcome run{kIncast,
                      {"duration=2ms", "traffic.size=unset", "fabric.link_rate=400Gb/s",
                       std::string{"traffic.senders="} + senders}};
    EXPECT_GT(run.first.goodput_gbps.min, (*senders == '3' ? 0.7 : 0.85) * run.first.goodput_gbps.mean)
        << senders;
    EXPECT_LT(run.packets.trimmed, run.packets.data / 20) << senders;
  }
}

TEST(Behaviour, ADeadSpineIsFoundDuringAnIncastToo) {
  const Outcome run{kIncast + fault("p0.spine3", "silent", "at = '100us'"),
                    {"duration=3ms", "traffic.size=unset", "traffic.senders=4"}};
  EXPECT_GE(run.paths.evs_retired, 4U * 128 / 16);  // the active EVs through it
  EXPECT_LE(run.paths.evs_retired, 4U * 192 / 16);  // and the spares
  EXPECT_GT(run.gbps(2ms, 3ms), 99 * kEfficiency);
}

TEST(Behaviour, ASlowSpineCostsLittleMoreThanItsShare) {
  const Outcome run{kFullLoad + fault("p0.spine3", "slow", "speed = '25%'"),
                    {"fabric.planes=1", "duration=600us"}};
  EXPECT_GT(run.gbps(200us, 600us), 0.85 * 4 * 725 * kEfficiency);
}

TEST(Behaviour, AFullHealthyFabricIsNotUnsettledBySteering) {
  const Outcome run{kFullLoad, {"fabric.planes=8", "duration=600us"}};
  EXPECT_GT(run.gbps(300us, 600us), 0.98 * 32 * 800 * kEfficiency);
  EXPECT_EQ(run.packets.trimmed, 0U);
}

TEST(Behaviour, AnswersFindTheLastLivingUplink) {
  std::string scenario = kOneFlow;
  for (int spine = 0; spine < 3; ++spine)
    scenario +=
        fault(fmt::format("p0.leaf0-spine{}", spine), "down", fmt::format("at = '{}us'", 100 + 200 * spine));
  for (const char* seed : {"seed=1", "seed=2", "seed=3"}) {
    const Outcome run{
        scenario, {"duration=1ms", "fabric.planes=1", "fabric.uplinks=4", "fabric.link_rate=400Gb/s", seed}};
    EXPECT_LT(run.first.longest_pause_us, 60) << seed;
  }
}

TEST(Behaviour, ADeadPeerFailsItsFlowAndSaysSo) {
  const Outcome run{kOneFlow + fault("nic16", "silent", "at = '20us'"),
                    {"traffic.0.size=1GB", "transport.timeout=5ms"}};
  EXPECT_FALSE(run.complete);
  EXPECT_EQ(run.qps_failed, 1U);
  EXPECT_NEAR(to_microseconds(run.finish), 5020, 10);
  EXPECT_NEAR(run.first.longest_pause_us, 5000, 1);
  EXPECT_THAT(run.problems, Contains(HasSubstr("from nic0 to nic16 failed at 5.02 ms: retry exceeded")));
}

TEST(Behaviour, ADurationThatCutsWorkShortIsNamed) {
  const Outcome run{kOneFlow, {"traffic.0.size=1GB", "duration=50us"}};
  EXPECT_FALSE(run.complete);
  EXPECT_EQ(run.finish, 50us);
  EXPECT_THAT(run.problems, Contains(HasSubstr("ended at its duration")));
}

TEST(Behaviour, RandomFlapsComeAtTheirRate) {
  const Outcome run{kOneFlow + "[flaps]\nrate = '10000/s'\ndown_for = '10us'\n",
                    {"traffic.0.size=1", "duration=100ms"}};
  EXPECT_NEAR(static_cast<double>(run.faults.size()), 1000, 100);
}

TEST(Mechanisms, SprayingAvoidsCollisions) {
  EXPECT_GT(Outcome(kFullLoad).first.goodput_gbps.mean,
            1.3 * Outcome(kFullLoad, {"transport.spraying=false"}).first.goodput_gbps.mean);
}

TEST(Mechanisms, EcnSteersRoundASlowSpine) {
  const std::string slow = kFullLoad + fault("p0.spine3", "slow", "speed = '25%'");
  const auto with = [&](const std::string& steering) {
    return Outcome{slow, {"fabric.planes=1", "transport.ecn_steering=" + steering}};
  };
  const Outcome steered = with("true");
  const Outcome unsteered = with("false");
  EXPECT_GT(steered.first.goodput_gbps.mean, std::max(unsteered.first.goodput_gbps.mean, 77.0));
  EXPECT_LT(4 * steered.packets.trimmed, unsteered.packets.trimmed);
}

TEST(Mechanisms, TrimmingTurnsDropsIntoNews) {
  const Outcome trimming{kIncast, {"traffic.0.senders=32"}};
  const Outcome dropping{kIncast, {"traffic.0.senders=32", "fabric.trimming=false"}};
  EXPECT_TRUE(trimming.complete && dropping.complete);
  EXPECT_TRUE(trimming.packets.trimmed > 0);
  EXPECT_EQ(trimming.packets.retransmitted, trimming.packets.trimmed);
  EXPECT_TRUE(dropping.packets.trimmed == 0 && dropping.packets.dropped > 0);
}

TEST(Mechanisms, SharedFateSparesLaterQpsADeadSpine) {
  const std::string one_peer_after_another =
      "[fabric]\nnics = 32\nplanes = 1\nnics_per_leaf = 4\n[[traffic]]\npattern = 'all-to-all'\nsize = "
      "'100kB'\nparallel = 1\n";
  const auto lost = [&](const std::string& sharing) {
    return Outcome{one_peer_after_another + fault("p0.spine2", "silent"),
                   {"transport.fate_sharing=" + sharing}}
        .packets.retransmitted;
  };
  EXPECT_GT(lost("false"), 2 * lost("true"));
}

TEST(Mechanisms, CongestionControlSavesResending) {
  EXPECT_GT(Outcome(kIncast, {"traffic.0.senders=32", "transport.nscc=false"}).packets.retransmitted,
            5 * Outcome(kIncast, {"traffic.0.senders=32"}).packets.retransmitted);
}

TEST(Limits, AnInterruptedRunStillAddsUp) {
  std::atomic<bool> interrupt{false};
  uint32_t frames = 0;
  const Tap tap{0, [&](Time /*time*/, std::span<const uint8_t> /*frame*/) { interrupt = ++frames > 500; }};
  const results::Results results =
      simulate(scenario::parse(kFullLoad), {.tap = tap, .interrupt = &interrupt});
  EXPECT_TRUE(results.interrupted && !results.complete);
  EXPECT_LT(results.finish, 100us);
  EXPECT_GT(results.flows.front().bytes, 0U);
  EXPECT_EQ(results.packets.sent, results.packets.delivered + results.packets.in_flight);
}

TEST(Limits, WhatCannotBeSimulatedIsRefused) {
  const auto estimate_of = [](const std::string& change) {
    return estimate(scenario::parse(kFullLoad, {change}), {});
  };
  EXPECT_THROW(estimate_of("fabric.link_rate=unlimited"), BadInput);
  EXPECT_THROW(simulate(scenario::parse(kFullLoad), {.tap = Tap{32}}), BadInput);
  const std::vector<std::string> idle_but_flapping{"traffic.size=1", "duration=1h", "fault.where=all",
                                                   "fault.kind=flap"};
  EXPECT_GT(estimate(scenario::parse(kFullLoad, idle_but_flapping), {}).cpu_seconds, 1000);
  scenario::Scenario overlapping = scenario::parse(
      kFullLoad, {"fabric.nics=4096", "traffic.size=1", "fault.where=all", "fault.kind=loss"});
  overlapping.fabric.faults.resize(10'000, fabric::Fault{overlapping.fabric.faults.front()});
  EXPECT_GT(estimate(overlapping, {}).cpu_seconds, 1000);
  const double packets = 32 * 400e9 / 8 * 300e-6 / 4096;
  EXPECT_NEAR(estimate_of("seed=1").packets, packets, 0.01 * packets);
}

}  // namespace
}  // namespace mrc::sim::test
