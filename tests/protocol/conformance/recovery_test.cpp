// Retransmission after a NACK, a gap or a timeout, and the measurement of time.

#include <cmath>
#include <set>

#include "pair.hpp"

namespace mrc::engine {
namespace {

using wire::NackReason;
using wire::Probe;
using wire::Sack;
using wire::TrafficClass;
using wire::Write;

constexpr std::array kRetriable{NackReason::trimmed,     NackReason::trimmed_last_hop,
                                NackReason::no_bitmap,   NackReason::no_packet_buffer,
                                NackReason::no_resource, NackReason::out_of_window};

Settings with_retry(RetryConfig retry) {
  Settings settings;
  settings.qp.retry = retry;
  return settings;
}

// Covers R7.4.4-1, R7.4.4-3, R7.4.4-6, R7.4.4-7, R7.4.4-10, R7.5.3-17.
TEST(Resends, EachRetriableNackCostsOneRetryOnAnotherEv) {
  for (const NackReason reason : kRetriable) {
    for (const bool trim_nacks : {true, false}) {
      Settings settings = Settings::with_evs(1, 2);
      settings.qp.retry = {.linear = 2, .exponential = 3};
      settings.responder.trim_nacks = trim_nacks;
      Pair net(settings);
      Sent packet = only(net.send(1));
      EXPECT_FALSE(packet.bth().retransmit);
      for (int retry = 0; retry < 5; ++retry) {
        net.deliver(net.replies_to(refused(packet, reason)));
        Sent again = only(net.data());
        EXPECT_TRUE(again.bth().retransmit);
        EXPECT_EQ(again.write(), packet.write());
        EXPECT_EQ(net.seq(again), 0);
        EXPECT_NE(again.ev, packet.ev);
        packet = again;
      }
      net.deliver(net.replies_to(refused(packet, reason)));
      EXPECT_EQ(statuses(net.requester), Statuses{Status::retry_exceeded});
      EXPECT_EQ(net.requester_failure(), Status::retry_exceeded);
    }
  }
}

// Covers R7.2.1-1, R7.4.4-2, R7.4.4-4.
TEST(Resends, NoneIsMadeForAPacketThatHasArrived) {
  for (const size_t index : {0, 1}) {  // acknowledged cumulatively, and selectively
    for (const bool nack_first : {true, false}) {
      Pair net;
      const Sent packet = net.send(3).at(index);
      Packets feedback{only(net.replies_to(trimmed(packet))), net.sack_of(packet)};
      if (!nack_first) std::swap(feedback[0], feedback[1]);
      net.deliver(feedback);
      EXPECT_TRUE(net.data().empty());
      EXPECT_EQ(net.statistics().in_flight, 3 * kFullPacket - 1280);
    }
  }
}

TEST(Resends, ALateNackForAnEarlierAttemptCausesNone) {
  Pair net;
  const Sent nack = only(net.replies_to(trimmed(only(net.send(1)))));
  net.deliver({nack, nack});
  EXPECT_EQ(net.data().size(), 1);
  net.deliver(nack);
  EXPECT_TRUE(net.data().empty());
}

// Covers R7.4.4-15, R7.5.3-8, R7.5.3-9, R7.5.5.1-2, R7.5.5.1-3, R7.5.5.1-7.
TEST(Resends, DataIsTrimmableOnlyIfThePeerWouldReportTheTrim) {
  for (const bool trim_nacks : {true, false}) {
    Pair net({.responder = {.trim_nacks = trim_nacks}});
    const Sent packet = only(net.send(1));
    EXPECT_EQ(packet.traffic_class, trim_nacks ? TrafficClass::trimmable : TrafficClass::no_trim);
    net.deliver(net.replies_to(refused(packet, NackReason::no_resource)));
    EXPECT_EQ(only(net.data()).traffic_class,
              trim_nacks ? TrafficClass::trimmable_retransmit : TrafficClass::no_trim);
    EXPECT_EQ(only(net.await<Probe>()).traffic_class, TrafficClass::no_trim);
  }
}

// Keeps one packet a round trip flowing, and returns the resends that this brings about.
Packets resends_amid_traffic(Pair& net, int round_trips) {
  Packets resends;
  for (int round = 0; round < round_trips; ++round) {
    Packets fresh;
    for (Sent& packet : net.send(1)) (packet.bth().retransmit ? resends : fresh).push_back(packet);
    net.round_trip(fresh);
  }
  return resends;
}

// Covers R6.2.3-1, R7.4.4-1, R7.4.5-2.
TEST(FastRecovery, SacksResendALostPacketOnceAndLongBeforeTheTimer) {
  Pair net;
  net.send(1);
  EXPECT_EQ(net.seq(only(resends_amid_traffic(net, 5))), 0);
  EXPECT_TRUE(resends_amid_traffic(net, 100).empty());
  EXPECT_EQ(net.requester.counters().fast_losses, 1);
  EXPECT_EQ(net.requester.counters().timeouts, 0);
}

// Covers R7.4.5-1.
TEST(FastRecovery, APacketOvertakenByAHundredOthersIsOnlyLate) {
  Pair net;
  Packets packets = net.send(101);
  const Sent late = packets.front();
  std::erase_if(packets, [&](const Sent& packet) { return packet.ev == late.ev; });
  ASSERT_EQ(packets.size(), 100);
  net.round_trip(packets);
  EXPECT_TRUE(net.data().empty());
  net.round_trip({late});
  EXPECT_EQ(statuses(net.requester), Statuses{Status::success});
}

// Covers R7.4.5-1.
TEST(FastRecovery, WhereHostsStallAnOvertakenPacketGetsAsLongAsRoundTripsHaveTaken) {
  for (const Duration jitter : {0us, 300us}) {
    Settings settings = Settings::unlimited();
    settings.nic.jitter = jitter;
    Pair net(settings);
    const auto exchange = [&](Duration rtt) {
      const Packets replies = net.replies_to(only(net.send(1)));
      net.wait(rtt);
      net.deliver(replies);
      net.wait(0ns);
    };
    for (int round = 0; round < 100; ++round) exchange(round % 2 == 0 ? 1ms : 5ms);
    const Sent overtaken = only(net.send(1));
    net.wait(3ms);
    exchange(1ms);
    EXPECT_EQ(net.requester.counters().evs_retired, jitter == 0us ? 1 : 0);
    if (jitter == 0us) continue;

    net.wait(10ms);
    exchange(1ms);
    EXPECT_EQ(net.seq(only(net.data())), net.seq(overtaken));
  }
}

// Covers R6.5.1-1, R7.4.6-3, R7.4.6-4.
TEST(FastRecovery, ProbesHaveDistinctIdsTakeNoPsnAndRecoverALostTailAndALostResend) {
  Pair net;
  net.send(1);
  std::set<uint16_t> ids;
  for (int count = 0; count < 20; ++count)
    EXPECT_TRUE(ids.insert(only(net.await<Probe>()).probe().id).second);

  Packets resent;
  for (int attempt = 0; attempt < 2; ++attempt) {
    for (int round = 0; round < 10 && (resent = net.data()).empty(); ++round) {
      for (const Sent& probe : net.await<Probe>()) {
        Sent answer = the<Sack>(net.replies_to(probe));
        answer.bth().psn = wire::Psn{0x555555};
        net.deliver(answer);
      }
      net.wait(0ns);
    }
    EXPECT_EQ(net.seq(only(resent)), 0);
  }
  net.round_trip(resent);
  EXPECT_EQ(net.requester.counters().timeouts, 0);
  EXPECT_EQ(net.requester.counters().probed_losses, 1);

  net.requester.endpoint().call({.peer = kResponderId});
  net.settle();
  EXPECT_EQ(net.seq(only(net.send(1))), 1);
}

// The waits between the attempts at a packet that always gets lost, in units of 1.024 us.
std::vector<int64_t> waits(Pair& net, size_t at_most) {
  std::vector<int64_t> result;
  for (Time last = net.now; result.size() < at_most; last = net.now) {
    const Packets packets = net.await<Write>();
    if (packets.empty()) break;
    EXPECT_TRUE(only(packets).bth().retransmit);
    EXPECT_EQ((net.now - last) % 1024ns, 0ns);
    result.push_back((net.now - last) / 1024ns);
  }
  return result;
}

// Covers R6.2.4-1, R7.4.1-1, R7.4.1-2, R7.4.2-1, R7.4.2-2, R7.4.2-3, R7.4.2-4, R7.4.4-1.
TEST(Timer, WaitsLinearlyThenExponentiallyThenFails) {
  const std::vector<std::pair<RetryConfig, std::vector<int64_t>>> cases = {
      {{.timeout = 4, .linear = 2, .exponential = 3}, {16, 16, 16, 32, 64, 128}},
      {{.timeout = 10, .linear = 7, .exponential = 0}, std::vector<int64_t>(8, 1024)},
      {{.timeout = 0, .linear = 0, .exponential = 2}, {1, 2, 4}},
      {{.timeout = 3, .linear = 0, .exponential = 0}, {8}},
      {{.timeout = 23, .linear = 0, .exponential = 2}, {1 << 23, 1 << 24, 1 << 24}}};
  for (auto [retry, expected] : cases) {
    Pair net(with_retry(retry));
    net.send(1);
    const Duration last_wait = expected.back() * 1024ns;
    expected.pop_back();
    EXPECT_EQ(waits(net, expected.size()), expected);
    net.wait(last_wait - 1ns);
    EXPECT_EQ(net.requester_failure(), Status::success);
    net.wait(1ns);
    EXPECT_EQ(statuses(net.requester), Statuses{Status::retry_exceeded});
  }
}

// Covers R7.4.2-3, R7.4.2-4.
TEST(Timer, AnExponentialCountOf25RetriesForEver) {
  Pair net(with_retry({.timeout = 22, .linear = 0, .exponential = 25}));
  net.send(1);
  std::vector<int64_t> expected(80, 1 << 24);
  expected[0] = 1 << 22;
  expected[1] = 1 << 23;
  EXPECT_EQ(waits(net, 80), expected);
  net.round_trip(net.await<Write>());
  EXPECT_EQ(statuses(net.requester), Statuses{Status::success});
}

// Covers R7.4.1-3.
TEST(Timer, DefaultsTo67Milliseconds) {
  Pair net;
  net.send(1);
  EXPECT_EQ(waits(net, 1), std::vector<int64_t>{1 << 16});
}

// Covers R7.4.4-9.
TEST(Timer, AResendAfterANackStartsItAgainWithoutBackoff) {
  Pair net(with_retry({.timeout = 10, .linear = 0, .exponential = 20}));
  net.send(1);
  waits(net, 2);
  const Sent packet = only(net.await<Write>());
  net.wait(100us);
  net.deliver(net.replies_to(trimmed(packet)));
  EXPECT_EQ(net.await<Write>().size(), 1);
  EXPECT_EQ(waits(net, 1), std::vector<int64_t>{1024});
}

// Covers R7.4.4-9.
TEST(Timer, SoDoesAResendOfAPacketThatIsNotTheOldest) {
  Pair net(with_retry({.timeout = 10, .linear = 0, .exponential = 20}));
  net.send(2);
  const Sent second = net.await<Write>().at(1);
  net.wait(100us);
  net.deliver(net.replies_to(refused(second, NackReason::no_resource)));
  EXPECT_EQ(net.seq(only(net.data())), 1);
  const Time resent = net.now;
  EXPECT_EQ(net.seq(net.await<Write>().at(0)), 0);
  EXPECT_EQ(net.now - resent, 1024 * 1024ns);
}

// Covers R7.4.1-1.
TEST(Timer, RunsOnWhenEverythingIsSackedAndFetchesTheLostAck) {
  Pair net(with_retry({.timeout = 10}));
  net.deliver(net.sack_of(only(net.send(1))));
  const Time sacked = net.now;
  const Sent duplicate = only(net.await<Write>());
  EXPECT_EQ(net.now - sacked, 1024 * 1024ns);
  net.round_trip({duplicate});
  EXPECT_EQ(statuses(net.requester), Statuses{Status::success});
  EXPECT_LE(net.statistics().in_flight, 0);
}

// Covers R6.2.2.1-2, R6.2.2.3-1, R6.2.2.3-4, R7.4.4-11, R7.5.5.8-4.
TEST(Timestamps, AreTakenAsThePacketLeavesIn128NsTicks) {
  for (const bool timestamps : {true, false}) {
    Settings settings;
    settings.qp.timestamps = timestamps;
    Pair net(settings);
    net.write(8);
    net.wait(WireTicks{0x10000 + 5});
    Sent packet = only(net.data());
    EXPECT_EQ(packet.bth().has_tseth, timestamps);
    const wire::Timestamp stamp{.ticks = 8000 + 5, .present = true};
    EXPECT_EQ(packet.write().timestamp, timestamps ? stamp : wire::Timestamp{});
    for (Sent& reply : net.replies_to(packet)) EXPECT_FALSE(reply.bth().has_tseth);
  }
}

// Covers R6.2.2.3-5, R6.2.2.3-6, R7.3-4, R7.4.4-12, R7.5.5.6-3, R7.5.5.8-6, R7.5.5.8-7, R7.5.6.2-1.
TEST(Timestamps, EveryKindOfAnswerHoldsTheEchoOrTheServiceTime) {
  struct Case {
    wire::Timestamp sent;
    Duration spent;
    uint16_t plain;
    uint16_t with_service_time;
  };
  for (const Case& c : {Case{{.ticks = 0xfffe, .present = true}, WireTicks{10}, 0xfffe, 8},
                        Case{{.ticks = 77, .private_unit = true, .present = true}, WireTicks{10}, 77, 77},
                        Case{{}, WireTicks{10}, 0, 10}, Case{{}, 1s, 0, 0xffff}}) {
    for (const int ends : {0, 1, 2, 3}) {
      Pair net({.nic = {.service_time = ends == 3},
                .requester = {.service_time = (ends & 1) != 0},
                .responder = {.service_time = (ends & 2) != 0}});
      Sent write = asking(net.forge_write(1));
      write.bth().has_tseth = c.sent.present;
      write.write().timestamp = c.sent;
      Sent probe = net.forge_probe(1);
      probe.probe().timestamp = c.sent;
      Sent call = probe;
      call.packet = {.bth = {.opcode = wire::Opcode::endpoint_request, .dqp = wire::kEndpointQpn},
                     .body = wire::EndpointRequest{.timestamp = c.sent, .op = wire::EndpointOp::ev_probe}};
      net.deliver({trimmed(write), write, probe, call});
      net.wait(c.spent);

      Packets answers = net.replies();
      const uint16_t expected = ends == 3 ? c.with_service_time : c.plain;
      EXPECT_EQ(answers.at(0).nack().timestamp, expected);
      EXPECT_EQ(answers.at(1).sack().timestamp, expected);
      EXPECT_EQ(answers.at(2).sack().timestamp, expected);
      EXPECT_EQ(std::get<wire::EndpointResponse>(answers.at(3).packet.body).timestamp, expected);
    }
  }
}

// NSCC's window is 1.5 x the rate x the base RTT, which shows what the samples were taken to be.
constexpr Duration kLongRtt = WireTicks{4000};
Settings slow_path(bool timestamps, bool service_time) {
  Settings settings{.responder = {.service_time = service_time}};
  settings.qp.timestamps = timestamps;
  settings.qp.congestion = {.line_rate = 8e9, .base_rtt = kLongRtt, .controller = controller_named("nscc")};
  return settings;
}
double base_rtt_in_ticks(const Pair& net) { return std::round(net.statistics().window / 1.5 / 128); }

// Covers R7.5.5.8-1, R7.5.5.8-2, R7.5.5.8-3, R7.5.5.8-5, R8.4-2.
TEST(Timestamps, TheServiceTimeIsLeftOutOfTheRttOnlyIfAgreed) {
  for (const bool timestamps : {false, true}) {
    for (const bool service_time : {false, true}) {
      for (const bool nack : {false, true}) {
        Pair net(slow_path(timestamps, service_time));
        for (int sample = 0; sample < 500; ++sample) {
          const Sent packet = only(net.send(1));
          net.wait(WireTicks{600});
          net.deliver(nack ? refused(packet, NackReason::no_resource) : packet);
          net.wait(WireTicks{300});
          Sent reply = net.replies().at(0);
          if (!timestamps && !service_time) (nack ? reply.nack().timestamp : reply.sack().timestamp) = 123;
          net.wait(WireTicks{400});
          net.deliver(reply);
          net.deliver(the<wire::Ack>(net.replies_to(packet)));
        }
        EXPECT_EQ(base_rtt_in_ticks(net), service_time ? 1000 : 1300) << timestamps << nack;
      }
    }
  }
}

// Covers R8.4-3.
TEST(Timestamps, AStoredTimeCountsOnlyIfTheAttemptIsCertainAndAnEchoAlways) {
  for (const bool timestamps : {false, true}) {
    for (size_t resends = 0; resends < 3; ++resends) {
      for (size_t answered = 0; answered <= resends; ++answered) {
        Pair net(slow_path(timestamps, false));
        Packets attempts = net.send(1);
        while (attempts.size() <= resends) {
          Sent nack = only(net.replies_to(refused(attempts.back(), NackReason::no_resource)));
          nack.nack().timestamp -= 4000;  // so that it gives no short sample of its own
          net.deliver(nack);
          attempts.push_back(only(net.data()));
        }
        const Sent sack = net.sack_of(attempts[answered]);
        net.wait(WireTicks{1000});
        net.deliver(sack);
        const bool valid = timestamps || (answered == resends && resends <= 1);
        EXPECT_EQ(base_rtt_in_ticks(net) < 4000, valid) << timestamps << resends << answered;
      }
    }
  }
}

}  // namespace
}  // namespace mrc::engine
