// How fast flows go, alone and together.

#include <gtest/gtest.h>

#include "testbed.hpp"

namespace mrc::engine::test {
namespace {

constexpr double kPacketBits = 4180 * 8;

Settings one_plane() {
  Settings settings;
  settings.network.planes = 1;
  return settings;
}

TEST(LoneFlow, ReachesLineRateWhetherItIsKnownOrMeasured) {
  for (const bool measured : {false, true}) {
    for (const double rate : {10e9, 25e9, 100e9, 400e9, 800e9, 1600e9}) {
      SCOPED_TRACE(testing::Message() << rate << (measured ? ", measured" : ""));
      Settings settings{.measured = measured};
      settings.network.planes = rate > 100e9 ? 8 : 1;
      settings.network.port_rate = rate / settings.network.planes;
      Testbed net(settings.with_trimming());
      net.stream();
      net.run_for(measured ? 300us : 30us);
      EXPECT_GT(net.rate_over(500us), 0.98 * rate);
      EXPECT_EQ(net.counters().retransmitted, 0U);
    }
  }
}

TEST(LoneFlow, NoSackThresholdStallsAnyWindow) {
  for (const uint32_t threshold : {0U, 1024U, 4096U, 16383U, 65536U, 1U << 20, ~0U}) {
    for (const uint32_t packets : {1U, 2U, 3U, 5U, 16U, 17U, 64U, 128U, 300U}) {
      for (const uint8_t mpr : {uint8_t{1}, uint8_t{16}}) {
        SCOPED_TRACE(testing::Message() << threshold << " B, " << packets << " packets, MPR " << +mpr);
        Settings settings;
        settings.nic.sack_threshold = threshold;
        settings.qp.local.mpr = mpr;
        settings.qp.congestion.max_window = packets * 4188;
        Testbed net(settings);
        net.stream();
        const double allowed =
            std::min(std::min(packets, mpr * kPsnsPerMpr) * kPacketBits / to_seconds(settings.rtt()), 800e9);
        EXPECT_GT(net.rate_over(20 * settings.rtt()), 0.7 * allowed);
        EXPECT_EQ(net.counters().tail_probes, 0U);
      }
    }
  }
}

// With one packet a round trip, the shorter ACK always arrives first, by another plane.
TEST(LoneFlow, RegrowsItsWindowThoughAcksOvertakeSacks) {
  Testbed net({});
  net.stream();
  net.nic(1).set_back_pressure(127);
  net.run_for(200us);
  EXPECT_LT(net.rate_over(200us), 0.01 * 800e9);
  net.nic(1).set_back_pressure(0);
  net.fault = [](const Transit& transit) {
    return Fault{.delay = transit.bth().opcode == wire::Opcode::sack ? 100ns : 0ns};
  };
  net.run_for(200us);
  EXPECT_GT(net.rate_over(200us), 0.98 * 800e9);
}

// Covers R8.2-1.
TEST(Bottleneck, IsFilledAndItsQueueHeldNearTheTarget) {
  Settings settings = one_plane().with_trimming();
  Testbed net(settings, 5);
  const Flow& flow = net.stream(1, 0);
  for (const PeerId id : {2U, 3U, 4U}) net.stream(id, 0);
  net.run_for(2ms);
  const uint64_t trimmed = net.overflows();
  EXPECT_GT(net.rate_over(5ms, 0), 0.99 * 100e9);
  EXPECT_LT(net.overflows() - trimmed, 15U);
  EXPECT_NEAR(to_seconds(net.statistics(flow).rtt) / to_seconds(settings.rtt()), 1.75, 0.2);
}

TEST(Incast, EndsNearThePhysicalBoundWithFewSendsAPacket) {
  struct Case {
    unsigned senders;
    unsigned planes;
    bool trims;
    double most_time;
    double most_sends;
  };
  // On eight planes each sender's whole write fits its first window, so nearly all of it goes twice.
  for (const Case& test :
       {Case{64, 1, true, 1.05, 1.4}, Case{512, 1, true, 1.05, 2.0}, Case{64, 1, false, 1.05, 1.3},
        Case{512, 1, false, 1.15, 1.3}, Case{64, 8, true, 1.35, 2.7}, Case{512, 8, true, 1.2, 2.5}}) {
    SCOPED_TRACE(testing::Message() << test.senders << " senders, " << test.planes << " planes, trims "
                                    << test.trims);
    Settings settings;
    settings.network.planes = test.planes;
    settings.with_trimming().network.last_hop.trims = settings.qp.congestion.trimming = test.trims;
    if (!test.trims) settings.network.last_hop.limit *= 5;
    Testbed net(settings, test.senders + 1);
    for (PeerId id = 1; id <= test.senders; ++id) net.write(net.add_flow(id, 0), 256 * 4096);

    const double packets = 256.0 * test.senders;
    EXPECT_LT(to_seconds(net.finish()), test.most_time * packets * kPacketBits / (100e9 * test.planes));
    double sends = packets;
    for (PeerId id = 1; id <= test.senders; ++id) {
      sends += static_cast<double>(net.counters(id).retransmitted);
      EXPECT_TRUE(!test.trims || net.counters(id).evs_retired == 0);
    }
    EXPECT_LT(sends / packets, test.most_sends);
  }
}

TEST(Fairness, QpsOfOneNicShareItsPortsEvenly) {
  Testbed net({});
  for (int count = 0; count < 200; ++count) net.stream();
  EXPECT_GT(net.fairness_over(1ms), 0.98);
  EXPECT_GT(net.rate_over(200us), 0.99 * 800e9);
}

TEST(Fairness, NoSenderStarvesAtABottleneck) {
  for (const auto& [senders, least_share] : {std::pair{4U, 0.9}, {16U, 0.9}, {64U, 0.85}, {256U, 0.8}}) {
    Testbed net(one_plane().with_trimming(), senders + 1);
    for (PeerId id = 1; id <= senders; ++id) {
      net.stream(id, 0);
      net.run_for(50us);
    }
    net.run_for(5ms);
    EXPECT_GT(net.fairness_over(20ms), least_share) << senders;
    EXPECT_GT(net.rate_over(2ms, 0), 0.98 * 100e9) << senders;
  }
}

TEST(MeasuredRate, FillsAnyPathThroughDeepAndShallowQueues) {
  for (const auto& [planes, rate] : {std::pair{1U, 10e6}, {1U, 250e6}, {8U, 250e6}, {1U, 25e9}}) {
    for (const Duration rtt : {20us, 2000us, 50'000us}) {
      for (const Duration queue : {500us, 50'000us}) {
        if (rate > 1e9 && rtt > 2ms) continue;  // more than the largest PSN window holds
        SCOPED_TRACE(testing::Message()
                     << planes << " x " << rate << ", RTT " << rtt.count() << ", queue " << queue.count());
        Testbed net(Settings::software(planes, rate, rtt, queue));
        net.stream();
        const Duration round = std::max<Duration>(rtt + 3ms, scaled(1s, 4 * kPacketBits / rate));
        net.run_for(25 * round);
        const Counters before = net.counters();
        double least = queue >= rtt ? 0.93 : 0.8;
        if (queue < rtt / 10) least = 0.6;
        EXPECT_GT(net.rate_over(20 * round), least * rate * planes);
        EXPECT_LT(net.counters().retransmitted - before.retransmitted,
                  (net.counters().data_sent - before.data_sent) / 7);
      }
    }
  }
}

TEST(MeasuredRate, ALaterFlowGetsItsShareAndNoMore) {
  for (const Duration rtt : {100us, 10'000us}) {
    for (const Duration queue : {500us, 5000us, 50'000us}) {
      SCOPED_TRACE(testing::Message() << "RTT " << rtt.count() << ", queue " << queue.count());
      Testbed net(Settings::software(8, 100e6, rtt, queue), 3);
      net.stream();
      net.run_for(300ms);
      net.stream(2, 1);
      net.run_for(1s);
      EXPECT_GT(net.fairness_over(2s), 0.5);
      EXPECT_GT(net.rate_over(300ms), 0.85 * 800e6);
    }
  }
}

TEST(MeasuredRate, FollowsAPathThatChanges) {
  Testbed net(Settings::software(1, 1e9, 1ms, 20ms));
  const Flow& flow = net.stream();
  net.run_for(100ms);
  net.set_last_hop(0, {.rate = 50e6, .limit = 2e6});
  net.run_for(2s);
  EXPECT_LT(net.statistics(flow).rtt, 20ms);
  net.set_last_hop(0, {.rate = 1e9, .limit = 2e6});
  net.run_for(100ms);
  EXPECT_GT(net.rate_over(100ms), 0.95e9);
  net.fault = [](const Transit&) { return Fault{.delay = 10ms}; };
  net.run_for(3s);
  EXPECT_GT(net.rate_over(200ms), 0.9e9);
}

// Heartbeats hardly grow a window, so every loss and every sleep of the peer stays in the gap between them.
TEST(MeasuredRate, AQpWithLittleToSayIsNotSilencedForSeconds) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    Settings settings = Settings::software(4, 4e6, 100ms, 100ms);
    settings.network.seed = seed;
    Testbed net(settings);
    Flow& flow = net.add_flow();
    const auto beat = [&] {
      net.run_for(500ms);
      net.write(flow, 0);
      return to_seconds(net.finish(60s));
    };
    net.drop_if([&](const Transit& transit) { return transit.is_write() && net.chance(0.3); });
    for (int hard_times = 0; hard_times < 100; ++hard_times) {
      if (net.chance(0.05)) net.stall(1, 4s);
      ASSERT_LT(beat(), 60) << "seed " << seed;
    }
    net.fault = nullptr;
    for (int calm = 0; calm < 10; ++calm) ASSERT_LT(beat(), 0.5) << "seed " << seed;
  }
}

class EightSlowPlanes : public testing::Test {
 protected:
  static constexpr double kRate = 8 * 250e6;

  EightSlowPlanes() {
    net.stream();
    net.run_for(100ms);
  }

  Testbed net{Settings::software(8, kRate / 8, 100us, 50ms)};
};

TEST_F(EightSlowPlanes, RandomLossCostsLittleRate) {
  net.drop_if([&](const Transit&) { return net.chance(0.01); });
  EXPECT_GT(net.rate_over(500ms), 0.97 * kRate);
  net.drop_if([&](const Transit&) { return net.chance(0.1); });
  EXPECT_GT(net.rate_over(1s), 0.5 * kRate);
}

TEST_F(EightSlowPlanes, ADeadPlaneCostsOnlyItsShare) {
  net.drop_if([](const Transit& transit) { return transit.out.port == 3; });
  for (int slice = 0; slice < 10; ++slice) EXPECT_GT(net.rate_over(10ms), 0.8 * kRate);
}

TEST_F(EightSlowPlanes, TheRateIsBackSoonAfterABlackout) {
  net.drop_if([](const Transit&) { return true; });
  net.run_for(2s);
  net.fault = nullptr;
  net.run_for(120ms);
  EXPECT_GT(net.rate_over(100ms), 0.98 * kRate);
}

TEST_F(EightSlowPlanes, TheWindowOutlastsHostsThatKeepSleeping) {
  Random random(1);
  for (Time time = net.now(); time < 1500ms;) {
    const Duration sleep = 4ms + scaled(16ms, random.fraction());
    net.at(time, [this, sleep, id = random.below(2)] { net.stall(id, sleep); });
    time += sleep + scaled(4ms, random.fraction());
  }
  net.run_for(700ms);
  EXPECT_GT(net.rate_over(700ms), 0.9 * kRate);
}

}  // namespace
}  // namespace mrc::engine::test
