// Loss and reordering, and the counters that wrap.

#include <gtest/gtest.h>

#include "testbed.hpp"

namespace mrc::engine::test {
namespace {

using wire::Opcode;

constexpr uint32_t kMiB = 1 << 20;

double share(uint64_t part, uint64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

// Covers R7.4.5-1.
TEST(Reordering, TenfoldSkewIsNotTakenForLoss) {
  for (const unsigned planes : {1U, 8U}) {
    Settings settings;
    settings.network.planes = planes;
    settings.network.delay = 2us;
    settings.network.skew = 18us;
    settings.qp.local.mpr = 32;
    Testbed net(settings);
    net.stream();
    EXPECT_GT(net.rate_over(3ms), 0.8 * 100e9 * planes);
    EXPECT_LT(share(net.counters().retransmitted, net.counters().data_sent), 1e-4);
  }
}

// Covers R7.4.5-1.
TEST(Reordering, SkewThatAppearsLaterIsLearnt) {
  Testbed net({});
  net.stream();
  net.run_for(200us);
  net.fault = [](const Transit& transit) {
    return Fault{.delay = transit.is_write() && transit.path % 4 == 0 ? 25us : 0us};
  };
  net.run_for(1ms);
  const uint64_t while_learning = net.counters().retransmitted;
  EXPECT_GT(net.rate_over(2ms), 0.7 * 800e9);
  EXPECT_LT(net.counters().retransmitted - while_learning, 20U);
}

// Covers R6.2.3-1.
TEST(Loss, AtAnyRateIsRepairedWithoutTheTimer) {
  for (const double loss : {1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1}) {
    SCOPED_TRACE(loss);
    Settings settings;
    settings.qp.mtu = 1024;
    Testbed net(settings);
    uint64_t lost_writes = 0;
    net.drop_if([&](const Transit& transit) {
      const bool lost = net.chance(loss);
      if (lost && transit.is_write()) ++lost_writes;
      return lost;
    });
    Flow& flow = net.add_flow();
    while (lost_writes == 0) {
      net.write(flow, 16 * kMiB);
      ASSERT_LT(net.finish(), 100 * settings.rtt());
    }
    EXPECT_EQ(net.counters().timeouts, 0U);
    EXPECT_LE(share(net.counters().retransmitted, lost_writes), 1.25);
  }
}

TEST(Loss, RandomLossKeepsTheRateAndTheEvSet) {
  for (const auto& [loss, least_rate] : {std::pair{0.001, 0.99}, {0.01, 0.95}, {0.1, 0.7}}) {
    SCOPED_TRACE(loss);
    Testbed net({});
    const Flow& flow = net.stream();
    net.drop_if([&net, loss = loss](const Transit&) { return net.chance(loss); });
    net.run_for(2ms);
    EXPECT_GT(net.rate_over(2ms), least_rate * 800e9);
    EXPECT_GE(net.count(flow, EvState::good), 120U);
    EXPECT_EQ(net.counters().planes_suspected, 0U);
  }
}

// One write of 32 packets, with a fault or two. It must end within a few round trips.
class SingleLoss : public testing::Test {
 protected:
  static bool is_packet(const Transit& transit, uint32_t psn) {
    return transit.is_write() && value(transit.bth().psn) == psn;
  }

  double round_trips(uint32_t size = 32 * 4096) {
    net.write(net.add_flow(), size);
    const Duration taken = net.finish();
    EXPECT_EQ(net.counters().timeouts, 0U);
    return to_seconds(taken) / to_seconds(Settings{}.rtt());
  }

  Testbed net{{}};
  int faults = 0;
};

// Covers R6.2.3-1.
TEST_F(SingleLoss, OfTheLastPacket) {
  net.drop_if([&](const Transit& transit) { return is_packet(transit, 31) && faults++ == 0; });
  EXPECT_LT(round_trips(), 5);
  EXPECT_EQ(net.counters().retransmitted, 1U);
}

TEST_F(SingleLoss, OfTheOnlyPacket) {
  net.drop_if([&](const Transit& transit) { return transit.is_write() && faults++ == 0; });
  EXPECT_LT(round_trips(8), 5);
  EXPECT_EQ(net.counters().retransmitted, 1U);
}

TEST_F(SingleLoss, OfTheLastAck) {
  net.drop_if([&](const Transit& transit) {
    return transit.bth().opcode == Opcode::ack && value(transit.bth().psn) == 31 && faults++ == 0;
  });
  EXPECT_LT(round_trips(), 4);
  EXPECT_GE(faults, 2);
  EXPECT_EQ(net.counters().retransmitted, 0U);
}

TEST_F(SingleLoss, OfEverySackLeavesNothingInFlight) {
  net.drop_if([&](const Transit& transit) { return transit.bth().opcode == Opcode::sack; });
  Flow& flow = net.add_flow();
  net.write(flow, 32 * 4096);
  EXPECT_LT(net.finish(), 2 * Settings{}.rtt());
  EXPECT_EQ(net.statistics(flow).in_flight, 0);
}

TEST_F(SingleLoss, OfANack) {
  net.fault = [&](const Transit& transit) {
    return Fault{.drop = transit.bth().opcode == Opcode::nack,
                 .trim = is_packet(transit, 7) && faults++ == 0};
  };
  EXPECT_LT(round_trips(), 5);
  EXPECT_EQ(net.counters(1).nacks_sent, 1U);
  EXPECT_EQ(net.counters().retransmitted, 1U);
}

// Covers R7.4.5-2.
TEST_F(SingleLoss, OfARetransmissionTakesAProbe) {
  net.drop_if([&](const Transit& transit) { return is_packet(transit, 7) && faults++ < 2; });
  EXPECT_LT(round_trips(), 9);
  EXPECT_EQ(net.counters().fast_losses, 1U);
  EXPECT_EQ(net.counters().probed_losses, 1U);
}

// Covers R7.4.5-2.
TEST_F(SingleLoss, SacksAloneResendAPacketOnlyOnce) {
  net.drop_if(
      [&](const Transit& transit) { return is_packet(transit, 7) || transit.bth().opcode == Opcode::probe; });
  net.stream();
  net.run_for(1ms);
  EXPECT_GT(net.counters(1).sacks_sent, 250U);
  EXPECT_EQ(net.counters().retransmitted, 1U);
}

TEST(Loss, IsRepairedWhenTheRttIsFarLongerThanGuessed) {
  Testbed net({});
  int writes = 0;
  net.fault = [&](const Transit& transit) {
    return Fault{.drop = transit.is_write() && writes++ == 0, .delay = 2ms};
  };
  net.write(net.add_flow(), 8);
  EXPECT_LT(net.finish(), 40ms);
  EXPECT_LT(net.counters().tail_probes, 100U);
}

TEST(Loss, InBurstsDoesNotHoldUpProbes) {
  Settings settings;
  settings.nic.burst.packets = 15;
  Testbed net(settings);
  net.drop_if([&](const Transit&) { return net.chance(0.2); });
  Flow& flow = net.add_flow();
  for (uint32_t packets = 1; packets < 100; ++packets) {
    net.write(flow, packets * 4096);
    ASSERT_LT(net.finish(), 100 * settings.rtt());
  }
}

TEST(Silence, EverywhereKeepsTheSetAndEndsAtOnce) {
  for (const Duration outage : {Duration{1ms}, Duration{900ms}, Duration{5s}}) {
    SCOPED_TRACE(outage.count());
    Testbed net({});
    const Flow& flow = net.stream();
    net.run_for(200us);
    net.drop_if([](const Transit&) { return true; });
    net.run_for(outage);
    EXPECT_LT(net.counters().tail_probes, 90 + outage / 100ms);
    net.fault = nullptr;
    const uint64_t before = net.counters(1).data_received;
    ASSERT_TRUE(net.run_until([&] { return net.counters(1).data_received > before; },
                              std::min<Duration>(outage / 8, 100ms) + 50us));
    net.run_for(200us);
    EXPECT_GT(net.rate_over(200us), 0.98 * 800e9);
    EXPECT_EQ(net.counters().evs_retired + net.counters().planes_suspected, 0U);
    EXPECT_EQ(net.count(flow, EvState::good), 128U);
  }
}

TEST(Silence, OfADescheduledHostIsNobodysFault) {
  for (const PeerId sleeper : {0U, 1U}) {
    Testbed net({});
    net.stream();
    net.run_for(200us);
    net.stall(sleeper, 10ms);
    net.run_for(10ms + 100us);
    EXPECT_GT(net.rate_over(200us), 0.98 * 800e9);
    EXPECT_EQ(net.counters().retransmitted + net.counters().evs_retired + net.counters().planes_suspected,
              0U);
  }
}

TEST(Silence, DoesNotSlowTheNextRepair) {
  Testbed net({});
  Flow& flow = net.add_flow();
  net.write(flow, kMiB);
  net.stall(1, 10ms);
  net.finish();
  net.drop_if([first = true](const Transit&) mutable { return std::exchange(first, false); });
  net.write(flow, 8);
  EXPECT_LT(net.finish(), 20 * Settings{}.rtt());
}

// Covers R7.5-2.
TEST(Wrap, OfPsnsAndByteCountsPastFourGibibytes) {
  Settings settings;
  settings.qp.first_sent_psn = wire::Psn{wire::kMask24 - 1000};
  Testbed net(settings);
  net.drop_if([&](const Transit&) { return net.chance(0.001); });
  Flow& flow = net.add_flow();
  for (const uint32_t size : {kMaxMessageSize, kMaxMessageSize, 64 * kMiB + 1}) net.write(flow, size);
  const uint64_t total = uint64_t{4160} * kMiB + 1;
  EXPECT_LT(to_seconds(net.finish()), 1.04 * static_cast<double>(total) * 8 / 800e9);
  EXPECT_EQ(net.statistics(flow).completed_bytes, total);
  EXPECT_EQ(net.counters(1).bytes_received, total);
  EXPECT_LT(std::abs(net.statistics(flow).in_flight), 256);
}

TEST(Wrap, OfMessageNumbers) {
  Testbed net({});
  net.drop_if([&](const Transit&) { return net.chance(0.01); });
  Flow& flow = net.add_flow();
  while (flow.completed < 70'000) {
    for (int count = 0; count < 1000; ++count) net.write(flow, 8, true);
    ASSERT_LT(net.finish(), 2ms);
  }
  EXPECT_EQ(net.counters(1).data_received, flow.completed);
}

// Timestamps wrap every 8.4 ms, and the stored send times every 137 s.
TEST(Wrap, OfTimestampsAndSendTimes) {
  for (const bool timestamps : {false, true}) {
    Settings settings;
    settings.qp.timestamps = timestamps;
    settings.network.planes = 1;
    Testbed net(settings.with_trimming());
    net.run_for(Duration{int64_t{1} << 37} - 10ms);
    net.stream();
    for (int slice = 0; slice < 20; ++slice) EXPECT_GT(net.rate_over(1ms), 0.98 * 100e9);
    EXPECT_EQ(net.counters().retransmitted, 0U);
  }
}

TEST(Memory, FollowsTheTransfersInProgress) {
  Testbed net({});
  Flow& flow = net.add_flow();
  const size_t unused = net.statistics(flow).memory_bytes;
  EXPECT_LE(unused, 512U);
  net.write(flow, 64 * kMiB);
  net.run_for(300us);
  EXPECT_LE(net.statistics(flow).memory_bytes, 4096U);

  net.drop_if([&](const Transit&) { return net.chance(0.01); });
  for (int round = 0; round < 10; ++round) {
    for (int count = 0; count < 1000; ++count) net.write(flow, 5000);
    net.finish();
  }
  net.run_for(1s);
  EXPECT_LE(net.statistics(flow).memory_bytes, 3072U);
}

TEST(Memory, AFlushedQpLeavesNoLongQueueBehind) {
  Testbed net({});
  const Flow& flow = net.add_flow();
  Nic& nic = net.nic(flow.from);
  for (int count = 0; count < 200; ++count) nic.post(net.now(), flow.qpn, {.size = 8});
  nic.fail_qp(flow.qpn, Status::flushed);
  while (nic.poll_completion()) {
  }
  ASSERT_GT(nic.queue_bytes(), 4096U);
  nic.destroy_qp(flow.qpn);
  EXPECT_EQ(nic.queue_bytes(), 0U);
}

}  // namespace
}  // namespace mrc::engine::test
