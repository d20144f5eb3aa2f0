#include <algorithm>
#include <set>

#include "sim/roce/runs.hpp"

namespace mrc::sim::roce {
namespace {

using fabric::Tier;

constexpr const char* kPfcAlone = "transport.roce.dcqcn=off";
constexpr const char* kSmallBuffer = "transport.roce.switch_buffer=500kB";

TEST(Pfc, DropsNothingInAHeavyIncast) {
  for (const char* variant :
       {"seed=1", "fabric.link_delay=0ns", "fabric.link_delay=20us", "fabric.link_rate=1600Gb/s",
        "fabric.mtu=256", "fabric.uplink_rate=400Gb/s", "fabric.switch_delay=3us", "fabric.nic_delay=3us",
        "fabric.tiers=3", "transport.roce.buffer_share=100%", "transport.roce.switch_buffer=16KiB"}) {
    const Results results =
        run_of(incast("1-15", "600kB") + pair(0, 15, "600kB"), {kPfcAlone, kSmallBuffer, variant});
    EXPECT_TRUE(results.complete) << variant;
    EXPECT_GT(results.packets.pauses, 0) << variant;
    EXPECT_EQ(results.packets.dropped, 0) << variant;
  }
}

// The queue takes 12 ms to drain, which is many timeouts.
TEST(Pfc, AQueueIsNotTakenForLossWhereNothingCanBeLost) {
  const auto run = [](const char* variant) {
    return run_of(incast("1-15", "1MB"), {kPfcAlone, "fabric.link_rate=10Gb/s", "transport.qps=16",
                                          "transport.roce.switch_buffer=160MB", variant});
  };
  const Results usual = run("seed=1");
  EXPECT_EQ(usual.packets.retransmitted, 0);
  EXPECT_NEAR(to_microseconds(usual.finish), 15e6 * 8 / 10e3 / kEfficiency, 100);
  EXPECT_GT(run("transport.roce.retransmit_timeout=1ms").packets.retransmitted, 0);
}

TEST(Pfc, KeepsTheBottleneckBusyAndSpreadsToTheSenders) {
  const Results results = run_of(incast("4-15", "1MB"), {kPfcAlone, kSmallBuffer});
  EXPECT_NEAR(to_microseconds(results.finish), 12e6 * 8 / 100e3 / kEfficiency, 10);
  // Each of twelve senders is at most a twelfth of the time on its link.
  EXPECT_GT(link_of(results, Tier::nic, 15, 0).paused, results.finish / 3);
  EXPECT_LT(link_of(results, Tier::nic, 15, 0).paused, results.finish);
  EXPECT_EQ(link_of(results, Tier::leaf, 0, 0).paused, Ticks{});
}

TEST(Pfc, ALoneIngressIsPausedAtANinthOfTheBuffer) {
  const Results results =
      run_of(pair(1, 0, "2MB") + fault("nic0", "slow"), {kPfcAlone, "transport.roce.switch_buffer=9MB"});
  EXPECT_NEAR(link_of(results, Tier::leaf, 0, 0).counters.peak_queue, 1e6, 30e3);
}

TEST(Pfc, IsRenewedForAsLongAsTheQueueStands) {
  const Results results = run_of(pair(1, 0) + fault("nic0", "slow") + "speed = '0.01%'\n",
                                 {kPfcAlone, kSmallBuffer, "duration=10ms"});
  EXPECT_EQ(results.packets.dropped, 0);
  EXPECT_GT(link_of(results, Tier::nic, 1, 0).paused, 9900us);
}

// The sender is paused, and its link fails before the switch can say resume.
TEST(Pfc, ALostResumeStopsAPortOnlyUntilThePauseExpires) {
  const auto paused_for = [](const char* kind) {
    const Results results = run_of(pair(1, 0, "1MB") + fault("nic0", "slow", 0us, 50us) + "speed = '1%'\n" +
                                       fault("nic1", kind, 40us, 100us),
                                   {kPfcAlone, kSmallBuffer});
    EXPECT_TRUE(results.complete);
    return to_microseconds(link_of(results, Tier::nic, 1, 0).paused);
  };
  EXPECT_NEAR(paused_for("silent"), 65535 * 64 * 8 / 100e3, 0.01);
  EXPECT_LT(paused_for("down"), 40);
}

TEST(Pfc, WithoutItAnIncastOverflowsAndStillCompletes) {
  const Results results =
      run_of(incast("1-15", "500kB"), {kPfcAlone, kSmallBuffer, "transport.roce.pfc=false"});
  EXPECT_TRUE(results.complete);
  EXPECT_EQ(results.packets.pauses, 0);
  EXPECT_GT(results.packets.overflowed, 100);
  EXPECT_NEAR(link_of(results, Tier::leaf, 0, 0).counters.peak_queue, 250e3, 10e3);
}

TEST(Congestion, MarksComeBeforePausesEvenOnTheLastHopOfASmallSwitch) {
  for (const char* buffer : {"seed=1", "fabric.buffer=200kB"}) {
    const Results results = run_of(incast("1-2"), {"duration=2ms", "interval=1us", buffer});
    const auto& samples = results.series.samples;
    const auto first = std::find_if(samples.begin(), samples.end(),
                                    [](const auto& at) { return at.marked + at.pauses > 0; });
    ASSERT_NE(first, samples.end());
    EXPECT_EQ(first->pauses, 0);
    EXPECT_GT(results.packets.cnps, 0);
  }
}

TEST(Congestion, EveryProfileSharesALinkBetweenTwoFlowsWithoutPauses) {
  for (const char* profile : {"original", "nvidia", "hpcc"}) {
    const Results results =
        run_of(incast("1-2"), {"duration=10ms", fmt::format("transport.roce.dcqcn={}", profile)});
    EXPECT_EQ(results.packets.pauses, 0) << profile;
    EXPECT_GT(share_of_link(results.flows[0]) + share_of_link(results.flows[1]), 0.8) << profile;
    for (const results::Flow& flow : results.flows) EXPECT_GT(share_of_link(flow), 0.3) << profile;
  }
}

TEST(Congestion, CnpsKeepTheirGap) {
  const Results results = run_of(
      incast("1-3"), {"duration=1ms", "transport.roce.cnp_gap=100us", "transport.roce.min_rate=100Gb/s"});
  EXPECT_GT(results.packets.marked, 2000);
  EXPECT_EQ(results.packets.cnps, 3 * 10);
}

// With one fast uplink from each leaf, the victim shares links with the incast and no bottleneck.
TEST(Congestion, AVictimSuffersUnderPfcAloneAndLessWithDcqcn) {
  const auto victim = [](const char* variant) {
    const Results results = run_of(incast("4-10") + pair(11, 1), {"duration=8ms", "fabric.uplinks=1",
                                                                  "fabric.uplink_rate=800Gb/s", variant});
    EXPECT_EQ(results.packets.dropped, 0);
    return share_of_link(results.flows.back());
  };
  const double under_pfc = victim(kPfcAlone);
  EXPECT_LT(under_pfc, 0.4);
  EXPECT_GT(victim("transport.roce.dcqcn=hpcc"), 1.5 * under_pfc);
}

std::vector<double> shares_between_two_leaves(uint64_t seed, uint32_t qps, const char* variant,
                                              const char* duration) {
  std::string traffic;
  for (uint32_t nic = 0; nic < 4; ++nic) traffic += pair(nic, nic + 4);
  std::vector<double> shares;
  for (const results::Flow& flow : run_of(traffic, {fmt::format("seed={}", seed),
                                                    fmt::format("transport.qps={}", qps), variant, duration})
                                       .flows)
    shares.push_back(share_of_link(flow));
  return shares;
}

TEST(Ecmp, CollidingFlowsGetAHalfOrAThirdOfALink) {
  std::set<long> sharers;
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    for (const double share : shares_between_two_leaves(seed, 1, kPfcAlone, "duration=400us")) {
      EXPECT_NEAR(1 / share, std::round(1 / share), 0.05);
      sharers.insert(std::lround(1 / share));
    }
  }
  EXPECT_TRUE(sharers.contains(1) && sharers.contains(2) && sharers.contains(3));
}

TEST(Ecmp, MoreQpsHelp) {
  const auto mean = [](uint32_t qps) {
    double sum = 0;
    for (uint64_t seed = 1; seed <= 6; ++seed) {
      for (const double share :
           shares_between_two_leaves(seed, qps, "transport.roce.dcqcn=hpcc", "duration=1ms"))
        sum += share;
    }
    return sum / 24;
  };
  EXPECT_GT(mean(8), mean(1) + 0.1);
}

}  // namespace
}  // namespace mrc::sim::roce
