// What the responder accepts, places, completes and reports.

#include <set>

#include "pair.hpp"

namespace mrc::engine {
namespace {

using wire::Ack;
using wire::Nack;
using wire::NackReason;
using wire::Sack;

// Covers R6.3-1, R6.3.1-3, R6.3.2-1, R6.3.5-4.
TEST(Placement, InterleavedMessagesArePlacedAsTheyComeInAnyOrder) {
  std::array<size_t, 5> order{0, 1, 2, 3, 4};
  do {
    Pair net;
    net.write(3 * kMtu);
    WorkRequest second = net.request(kMtu + 5);
    second.address += 3 * kMtu;
    net.post(second);
    const Packets packets = net.data();
    for (const size_t index : order) {
      const Placement placement = net.deliver(packets.at(index));
      ASSERT_EQ(placement.destination, kRegion.destination + index * kMtu);
      ASSERT_EQ(placement.size, index == 4 ? 5 : kMtu);
    }
    net.deliver(net.replies());
    ASSERT_EQ(statuses(net.requester), Statuses(2, Status::success));
  } while (std::next_permutation(order.begin(), order.end()));
}

// Covers R6.3.1-2, R6.3.1-4, R6.3.1-7.
TEST(Placement, TheWindowStartsAfterTheCumulativePsnAndWhatIsOutsideGetsNoReply) {
  Pair net({.responder = {.mpr = 2}});
  for (const Seq outside : {256, 1 << 22, 1 << 23, -(1 << 23) - 1}) {
    EXPECT_EQ(net.deliver(asking(net.forge_write(outside))).size, 0);
    EXPECT_TRUE(net.replies().empty());
  }
  EXPECT_EQ(net.responder.counters().dropped(Drop::out_of_window), 4);
  for (Seq seq = 255; seq > 0; --seq) EXPECT_EQ(net.deliver(net.forge_write(seq)).size, 8);
  net.replies();
  EXPECT_EQ(net.sack_of(net.forge_write(0)).sack().cumulative, net.psn(255));
  EXPECT_EQ(net.deliver(net.forge_write(512)).size, 0);
  EXPECT_EQ(net.deliver(net.forge_write(511)).size, 8);
}

// Covers R6.3.1-6.
TEST(Placement, ADuplicateIsAcknowledgedButNotExecuted) {
  Pair net;
  net.post_receives(2);
  net.write_immediate(8);
  const Sent first = only(net.data());
  const Sent early = net.forge_write(5);
  net.replies_to(first);
  net.replies_to(early);
  for (const Sent& duplicate : {first, early}) {
    EXPECT_EQ(net.deliver(duplicate).size, 0);
    const Packets replies = net.replies();
    EXPECT_EQ(the<Sack>(replies).sack().trigger_offset, net.seq(duplicate));
    EXPECT_EQ(the<Ack>(replies).ack().msn, 1);
  }
  EXPECT_EQ(completions(net.responder).size(), 1);
  // No SACK could name a trigger so far back.
  EXPECT_EQ(only(net.replies_to(net.forge_write(2 - (1 << 23)))).bth().opcode, wire::Opcode::ack);
}

// Covers R6.3.1-1.
TEST(Placement, StrayPacketsAreCountedAndChangeNothing) {
  Pair net;
  const auto expect_drop = [&](Drop reason, PeerId peer, auto alter) {
    Sent packet = asking(net.forge_write(0));
    alter(packet.bth());
    const uint64_t before = net.responder.counters().dropped(reason);
    EXPECT_EQ(net.responder.on_packet(net.now, {.packet = packet.packet, .peer = peer}).size, 0);
    EXPECT_EQ(net.responder.counters().dropped(reason), before + 1);
    EXPECT_TRUE(net.replies().empty());
  };
  expect_drop(Drop::unknown_qp, kRequesterId, [](wire::Bth& bth) { ++bth.dqp; });
  expect_drop(Drop::wrong_peer, 9, [](wire::Bth& /*bth*/) {});
  expect_drop(Drop::wrong_partition, kRequesterId, [](wire::Bth& bth) { bth.partition_key = 0x8001; });
  expect_drop(Drop::unknown_operation, kRequesterId, [](wire::Bth& bth) { bth.dqp = wire::kEndpointQpn; });
  for (const int foreign : {0x0a, 0x64, 0x81}) {  // RC's Write, UD's Send and RoCE's congestion notice
    expect_drop(Drop::unknown_operation, kRequesterId,
                [&](wire::Bth& bth) { bth.opcode = static_cast<wire::Opcode>(foreign); });
  }
  EXPECT_EQ(net.deliver(net.forge_write(0)).size, 8);
}

// Covers R6.3.1-1, R7.5.5.3-2.
TEST(Placement, PartitionsNeedOneFullMemberAndEveryPacketCarriesTheKey) {
  Settings settings;
  settings.qp.partition_key = 0x0042;
  Pair net(settings);
  Sent packet = only(net.send(1));
  EXPECT_EQ(net.deliver(packet).size, 0);
  packet.bth().partition_key = 0x8042;
  net.deliver(trimmed(packet));
  Packets control = net.replies_to(packet);
  control.push_back(only(net.await<wire::Probe>()));
  ASSERT_EQ(control.size(), 4);
  for (Sent& sent : control) EXPECT_EQ(sent.bth().partition_key, 0x0042);
}

// Covers R6.3.2-2, R6.3.2-3, R6.3.3-1.
TEST(Immediates, WaitForAllEarlierDataAndCompleteInOrder) {
  Pair net({.responder = {.max_immediates = 3}});
  net.post_receives(3);
  net.write(kMtu);
  net.write_immediate(0);
  net.write_immediate(2 * kMtu);
  WorkRequest urgent = net.request(7, true);
  urgent.solicited = true;
  net.post(urgent);
  const Packets packets = net.data();
  for (const size_t index : {4, 1, 3}) net.deliver(packets.at(index));
  EXPECT_FALSE(net.responder.has_completions());
  net.deliver(packets[0]);
  EXPECT_EQ(net.responder.poll_completion().value().immediate, 2);
  EXPECT_FALSE(net.responder.has_completions());

  net.deliver(packets[2]);
  const std::vector<Completion> rest = completions(net.responder);
  ASSERT_EQ(rest.size(), 2);
  const auto fields = [](const Completion& c) { return std::tuple{c.id, c.immediate, c.size, c.solicited}; };
  EXPECT_EQ(fields(rest[0]), std::tuple(2, 3, 2 * kMtu, false));
  EXPECT_EQ(fields(rest[1]), std::tuple(3, 4, 7, true));
  EXPECT_EQ(rest[1].kind, Completion::Kind::immediate);
  EXPECT_EQ(rest[1].connection, kResponderQpn);
}

// Covers R6.3.1-5, R6.4-1, R7.5.5-1.
TEST(Acks, FollowEachRequestAndEachMessageOnceAllBeforeItIsIn) {
  Pair net;
  const Packets packets = net.send(4);
  EXPECT_TRUE(net.replies_to(packets.at(0)).empty());
  Sent ack = the<Ack>(net.replies_to(asking(packets.at(1))));
  EXPECT_EQ(net.seq(ack), 1);
  EXPECT_EQ(ack.ack().msn, 0);
  EXPECT_TRUE(all<Ack>(net.replies_to(asking(packets.at(3), false))).empty());
  ack = the<Ack>(net.replies_to(packets[2]));
  EXPECT_EQ(net.seq(ack), 3);
  EXPECT_EQ(ack.ack().msn, 1);
  EXPECT_EQ(static_cast<int>(ack.ack().syndrome), 0x1f);
}

// Covers R6.3-2, R7.5.1.1-1, R7.5.5.1-7, R7.5.5.5-1.
TEST(Replies, GoToTheRequestersQpInTheControlClass) {
  Pair net;
  const Sent packet = only(net.send(1));
  net.deliver(trimmed(packet));
  Packets replies = net.replies_to(packet);
  for (Sent& reply : replies) {
    EXPECT_EQ(reply.bth().dqp, kRequesterQpn);
    EXPECT_EQ(reply.peer, kRequesterId);
    EXPECT_EQ(reply.traffic_class, wire::TrafficClass::control);
  }
  EXPECT_EQ(all<Ack>(replies).size(), 1);
  const Sack sack = the<Sack>(replies).sack();
  const Nack nack = the<Nack>(replies).nack();
  EXPECT_EQ(std::pair(sack.requester_id, sack.responder_id), (std::pair<uint16_t, uint16_t>(0xaaaa, 0xbbbb)));
  EXPECT_EQ(std::pair(nack.requester_id, nack.responder_id), (std::pair<uint16_t, uint16_t>(0xaaaa, 0xbbbb)));
}

// Covers R7.5.2.1-1, R7.5.2.1-2.
TEST(Replies, EchoTheEntropyThatArrivedInEveryFormat) {
  for (const EvFormat format : {EvFormat::ecmp, EvFormat::structured, EvFormat::srv6}) {
    for (const bool ipv4 : {false, true}) {
      Pair net({.nic = {.profile = EvProfile::automatic(format, 1)}});
      Sent packet = only(net.send(1));
      if (ipv4) packet.entropy &= 0xffff;
      Sent nack = only(net.replies_to(trimmed(packet)));
      EXPECT_EQ(nack.nack().entropy, packet.entropy);
      net.deliver(nack);
      packet = only(net.data());  // so the requester knew its echo
      if (ipv4) packet.entropy &= 0xffff;
      EXPECT_EQ(net.sack_of(packet).sack().entropy, packet.entropy);
    }
  }
}

// Covers R7.5-1, R7.5-3, R7.5.2.2-1, R7.5.2.2-2, R7.5.2.2-3, R7.5.5-1.
TEST(Sacks, ShowTheGapsTheTriggerAndTheCount) {
  Pair net;
  for (const Seq seq : {0, 1, 3, 6}) net.replies_to(net.forge_write(seq));
  Sent sent = net.sack_of(net.forge_write(4));
  EXPECT_EQ(sent.bth().psn, net.psn(1));
  EXPECT_EQ(sent.sack().cumulative, net.psn(1));
  EXPECT_EQ(sent.sack().bitmap_offset, 0);
  EXPECT_EQ(sent.sack().bitmap, 0b101101);
  EXPECT_EQ(sent.sack().trigger_offset, 3);
  EXPECT_EQ(sent.sack().out_of_order, 3);

  sent = net.sack_of(net.forge_write(2));
  EXPECT_EQ(sent.sack().cumulative, net.psn(4));
  EXPECT_EQ(sent.sack().trigger_offset, -2);
  EXPECT_EQ(sent.sack().out_of_order, 1);
}

// Covers R7.5-4, R7.5-5, R7.5.3-3.
TEST(Sacks, StartBeforeTheFirstPsnAndIgnoreTrimmedPackets) {
  Pair net;
  net.post_receives(1);
  net.write_immediate(8);
  EXPECT_EQ(net.deliver(trimmed(only(net.data()))).size, 0);
  net.replies_to(trimmed(net.forge_write(500)));
  EXPECT_FALSE(net.responder.has_completions());
  const Sack sack = only(net.replies_to(net.forge_probe(1))).sack();
  EXPECT_EQ(sack.cumulative, net.psn(-1));
  EXPECT_EQ(std::tuple(sack.bitmap_offset, sack.bitmap, sack.out_of_order, sack.received_units),
            std::tuple(0, 1, 0, 0));
  // The bitmap ends below the highest packet, which shows where that is.
  EXPECT_EQ(net.sack_of(net.forge_write(100)).sack().bitmap_offset, 100 - 64 + 1);
}

// Covers R7.5-6, R7.5.2.2-1.
TEST(Sacks, StartAtTheLowestPacketNotYetReportedAndStayInsideTheWindow) {
  Pair net({.responder = {.mpr = 4}});
  for (const Seq seq : {100, 163, 164, 511}) EXPECT_TRUE(net.replies_to(net.forge_write(seq)).empty());
  Sack sack = net.sack_of(net.forge_write(300)).sack();
  EXPECT_EQ(sack.bitmap_offset, 101);
  EXPECT_EQ(sack.bitmap, 1 | uint64_t{1} << 63);
  EXPECT_EQ(net.sack_of(net.forge_write(301)).sack().bitmap_offset, 165);
  EXPECT_EQ(net.sack_of(net.forge_write(302)).sack().bitmap_offset, 512 - 64);
}

TEST(Sacks, AProbeLearnsOfTheHighestPacketAndThenOfTheOldestGap) {
  Pair net;
  net.sack_of(net.forge_write(2));
  net.deliver(net.forge_write(200));
  Sack sack = only(net.replies_to(net.forge_probe(1))).sack();
  EXPECT_EQ(std::tuple(sack.bitmap_offset, sack.bitmap), std::tuple(201 - 63, uint64_t{1} << 63));
  sack = only(net.replies_to(net.forge_probe(2))).sack();
  EXPECT_EQ(std::tuple(sack.bitmap_offset, sack.bitmap), std::tuple(0, 0b1001));
}

TEST(Sacks, ThatWaitTogetherAreMergedWithoutLosingATrigger) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    Pair net;
    std::set<Seq> unreported;
    for (int count = 0; count < 4; ++count) {
      const Seq seq = 100 + random.below(100);
      unreported.insert(seq);
      net.deliver(asking(net.forge_write(seq)));
    }
    for (Sent& sent : all<Sack>(net.replies())) {
      unreported.erase(sent.sack().trigger_offset - 1);
      for (int bit = 0; bit < 64; ++bit) {
        if ((sent.sack().bitmap >> bit & 1) != 0) unreported.erase(sent.sack().bitmap_offset - 1 + bit);
      }
    }
    ASSERT_EQ(unreported, std::set<Seq>{}) << "round " << round;
  }
  Pair net;
  for (Seq seq = 0; seq < 200; ++seq) net.deliver(asking(net.forge_write(seq)));
  EXPECT_EQ(net.replies().size(), 2);
}

// Covers R7.5.2-1.
TEST(Sacks, FollowTheThresholdWithSmallPacketsCountedAsOneKilobyte) {
  Pair net({.nic = {.sack_threshold = 3 * 1024}});
  std::vector<Seq> triggers;
  for (Seq seq = 0; seq < 15; ++seq) {
    if (!all<Sack>(net.replies_to(asking(net.forge_write(seq), seq == 9))).empty()) triggers.push_back(seq);
  }
  EXPECT_EQ(triggers, (std::vector<Seq>{3, 7, 9, 13}));
}

// Covers R7.5.2-2, R7.5.2-3, R7.5.2-4, R7.5.2.3-1.
TEST(Sacks, FollowARequestAMarkOrARetransmissionAndSayWhich) {
  Pair net;
  Sent resent = net.forge_write(3);
  resent.bth().retransmit = true;
  for (const Sent& packet : {asking(net.forge_write(1)), marked(net.forge_write(2)), resent})
    net.deliver(packet);
  Packets sacks = net.replies();
  ASSERT_EQ(sacks.size(), 3);
  for (size_t index = 0; index < 3; ++index) {
    EXPECT_EQ(sacks[index].sack().mark, index == 1 ? wire::Mark::skip_once : wire::Mark::none);
    EXPECT_EQ(sacks[index].bth().retransmit, index == 2);
  }
}

TEST(Sacks, AreNotMergedIfThatWouldHideAMarkedEvOrARetransmission) {
  Pair net;
  Packets packets = net.send(5);
  packets.at(1).entropy = packets[0].entropy;
  packets.at(4).bth().retransmit = true;
  net.deliver({marked(packets[0]), marked(packets[1]), marked(packets[2]), asking(packets[3]), packets[4]});
  EXPECT_EQ(all<Sack>(net.replies()).size(), 4);
}

TEST(Sacks, ClosingAGapDrawsNoneIfNobodyAsked) {
  Pair net;
  const Packets packets = net.send(3);
  net.deliver({packets.at(1), packets[0]});
  EXPECT_TRUE(net.replies().empty());
}

TEST(Replies, WaitWhileEveryPortIsBusy) {
  Pair net;
  net.deliver(asking(net.forge_write(1)));
  EXPECT_TRUE(net.replies(0).empty());
  EXPECT_EQ(net.replies().size(), 1);
}

TEST(Probes, AlsoFetchALostAck) {
  Pair net;
  net.replies_to(only(net.send(1)));
  EXPECT_EQ(the<Ack>(net.replies_to(net.forge_probe(1))).ack().msn, 1);
}

// Covers R7.5.2-6.
TEST(Sacks, AnEarlyRequestIsAnsweredAgainWhenTheGapsBelowItClose) {
  Pair net;
  const Packets packets = net.send(6);
  net.sack_of(packets.at(2));
  net.deliver(packets.at(4));
  EXPECT_TRUE(net.replies_to(packets[0]).empty());
  EXPECT_EQ(the<Sack>(net.replies_to(packets[1])).sack().cumulative, net.psn(2));
}

// Covers R7.5.5.4-2.
TEST(Sacks, CountTheNominalBytesOfNewPacketsRoundedUp) {
  Pair net;
  const Packets packets = net.send(3);
  EXPECT_EQ(net.sack_of(packets.at(2)).sack().received_units, 5);  // 1108 bytes
  EXPECT_EQ(net.sack_of(packets[2]).sack().received_units, 5);
  EXPECT_EQ(net.sack_of(packets[0]).sack().received_units, 9);           // 2216
  EXPECT_EQ(net.sack_of(net.forge_write(9)).sack().received_units, 10);  // 2308
}

// Covers R7.4.6-1, R7.4.6-2, R7.4.6-3, R7.4.6-5, R7.4.6-6.
TEST(Probes, AreAnsweredAtOnceByAnOrdinarySackWithTheirId) {
  Pair net;
  const Packets packets = net.send(4);
  net.deliver({packets.at(0), packets.at(2)});
  for (const Seq ignored : {1, 1 << 22}) {
    Sent probe = net.forge_probe(0xbeef);
    probe.bth().psn = net.psn(ignored);
    probe.entropy = 0x12345678;
    probe.probe().timestamp = {.ticks = 99, .present = true};
    Sent answer = only(net.replies_to(probe));
    EXPECT_EQ(answer.bth().psn, wire::Psn{0});
    const Sack sack = answer.sack();
    EXPECT_TRUE(sack.answers_probe);
    EXPECT_EQ(static_cast<uint16_t>(sack.trigger_offset), 0xbeef);
    EXPECT_EQ(sack.cumulative, net.psn(0));
    EXPECT_EQ(std::tuple(sack.bitmap, sack.entropy, sack.timestamp), std::tuple(0b101, 0x12345678, 99));
    EXPECT_EQ(std::tuple(sack.cc_type, sack.out_of_order, sack.received_units), std::tuple(0, 1, 9));
  }
}

// Covers R7.5.3-11, R7.5.3-12, R7.5.3-13, R7.5.3-15, R7.5.3-16, R7.5.5.6-1.
TEST(Nacks, ATrimmedPacketDrawsOneAtOnce) {
  Pair net;
  Sent packet = net.send(3).at(2);
  for (const bool last_hop : {false, true}) {
    packet.bth().retransmit = last_hop;
    Sent sent =
        only(net.replies_to(trimmed(packet, last_hop ? wire::Trim::last_hop : wire::Trim::in_fabric)));
    EXPECT_EQ(sent.nack().reason, last_hop ? NackReason::trimmed_last_hop : NackReason::trimmed);
    EXPECT_EQ(sent.nack().psn, net.psn(2));
    EXPECT_EQ(sent.bth().psn, net.psn(2));
    EXPECT_EQ(sent.bth().retransmit, last_hop);
    EXPECT_EQ(sent.nack().trimmed_udp_length, kMtu + 44);
  }
}

// Covers R7.5.3-2, R7.5.3-3.
TEST(Nacks, WithoutThemATrimmedPacketIsStillNotExecuted) {
  Pair net({.responder = {.trim_nacks = false}});
  const Sent packet = only(net.send(1));
  EXPECT_EQ(net.deliver(trimmed(packet)).size, 0);
  net.deliver(trimmed(net.forge_probe(1)));
  EXPECT_TRUE(net.replies().empty());
  EXPECT_EQ(net.responder.counters().dropped(Drop::trimmed), 2);
  EXPECT_EQ(net.deliver(packet).size, kMtu);
}

// Covers R7.4.4-8, R7.5.3-5.
TEST(Nacks, APassingShortageIsNamedAndThePacketCanComeAgain) {
  Pair net({.nic = {.nack_out_of_window = true}});
  const Sent packet = only(net.send(1));
  for (const NackReason reason : {NackReason::no_packet_buffer, NackReason::no_resource}) {
    EXPECT_EQ(net.deliver(refused(packet, reason)).size, 0);
    EXPECT_EQ(only(net.replies()).nack().reason, reason);
  }
  EXPECT_EQ(only(net.replies_to(net.forge_write(16 * 128))).nack().reason, NackReason::out_of_window);
  EXPECT_EQ(net.deliver(packet).size, kMtu);
}

// Covers R7.4.4-8, R7.5.3-4, R7.5.3-5.
TEST(Nacks, AnEarlyPacketNeedsABitmapWhichAnotherQpMayBeUsing) {
  Pair net({.nic = {.max_qps_with_gaps = 1}});
  QpConfig other = net.responder.find_qp(kResponderQpn)->config();
  other.qpn = 99;
  net.responder.create_qp(net.now, other);
  const auto to_other = [&](Seq seq) {
    Sent packet = net.forge_write(seq);
    packet.bth().dqp = other.qpn;
    return packet;
  };
  net.deliver(to_other(1));
  EXPECT_EQ(only(net.replies_to(net.forge_write(1))).nack().reason, NackReason::no_bitmap);
  EXPECT_EQ(net.deliver(net.forge_write(0)).size, 8);

  net.deliver(to_other(0));
  EXPECT_EQ(net.deliver(net.forge_write(2)).size, 8);
  EXPECT_EQ(net.deliver(to_other(3)).size, 0);
  net.responder.destroy_qp(kResponderQpn);
  EXPECT_EQ(net.deliver(to_other(3)).size, 8);
}

}  // namespace
}  // namespace mrc::engine
