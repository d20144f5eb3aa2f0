// What QPs with RcConfig promise beyond the standard: order, errors in order, and RNR retry.

#include "pair.hpp"
#include "protocol/engine/rnr.hpp"

namespace mrc::engine {
namespace {

using Offsets = std::vector<uint64_t>;

constexpr uint8_t kRnrTimer = 14;
constexpr Duration kRnrDelay = 1280us;

Settings rc_settings(uint8_t rnr_retry = RcConfig::kRetryForever) {
  Settings settings = Settings::unlimited();
  settings.qp.rc = {.enabled = true, .min_rnr_timer = kRnrTimer, .rnr_retry = rnr_retry};
  return settings;
}

// Delivers a packet, and returns where in the region that made anything visible, in order.
Offsets placed_by(Pair& net, const Sent& packet) {
  Offsets offsets;
  const Placement placement = net.deliver(packet);
  if (placement.kind == Placement::Kind::in_order)
    offsets.push_back(placement.destination - kRegion.destination);
  while (const std::optional<DuePayload> due = net.responder.take_due_payload())
    offsets.push_back(due->destination - kRegion.destination);
  return offsets;
}

TEST(Rc, EarlyPacketsAreSackedAtOnceAndPlacedInTheirTurn) {
  Pair net(rc_settings());
  const Packets packets = net.send(4);
  EXPECT_EQ(placed_by(net, packets.at(3)), Offsets{});
  EXPECT_EQ(only(net.replies()).sack().out_of_order, 1);
  EXPECT_EQ(placed_by(net, packets[1]), Offsets{});
  EXPECT_EQ(placed_by(net, packets[1]), Offsets{});
  EXPECT_EQ(net.responder.staged_packets(), 2);
  EXPECT_EQ(placed_by(net, packets[0]), (Offsets{0, kMtu}));
  net.deliver(net.replies());
  EXPECT_FALSE(net.requester.has_completions());
  EXPECT_EQ(placed_by(net, packets[2]), (Offsets{2 * uint64_t{kMtu}, 3 * uint64_t{kMtu}}));
  EXPECT_EQ(net.responder.staged_packets(), 0);
  net.deliver(net.replies());
  EXPECT_EQ(statuses(net.requester), Statuses{Status::success});
}

TEST(Rc, ARegionThatGoesWhileAPacketIsStagedIsNotWritten) {
  Pair net(rc_settings());
  net.write(0);
  net.write(8);
  const Packets packets = net.data();
  net.deliver(packets.at(1));
  net.responder.regions().remove(kRegion.key);
  net.deliver(packets[0]);
  EXPECT_FALSE(net.responder.take_due_payload());
  EXPECT_EQ(net.responder.staged_packets(), 0);
  net.deliver(net.replies());
  EXPECT_EQ(statuses(net.requester), (Statuses{Status::success, Status::remote_access_error}));
}

TEST(Rc, ABadWriteThatOvertakesAGoodOneWaitsForIt) {
  Pair net(rc_settings());
  net.write(8);
  net.post({.key = 12345, .size = 8});
  net.write(8);
  const Packets packets = net.data();
  net.round_trip({packets.at(2), packets.at(1)});
  EXPECT_EQ(net.responder_failure(), Status::success);
  EXPECT_EQ(placed_by(net, packets[0]), Offsets{0});
  net.deliver(net.replies());
  EXPECT_EQ(statuses(net.requester),
            (Statuses{Status::success, Status::remote_access_error, Status::flushed}));
}

TEST(Rc, AWriteThatLosesItsSourceFailsInItsTurnAndIsNotReadAgain) {
  Pair net(rc_settings());
  for (int count = 0; count < 3; ++count) net.write(8);
  const Packets lost = net.data();
  net.requester.withdraw_source(kRequesterQpn, 1);
  EXPECT_FALSE(net.requester.has_completions());
  net.round_trip(net.await<wire::Probe>());
  const Sent again = only(net.await<wire::Write>());
  EXPECT_EQ(net.seq(again), 0);
  net.round_trip({again});
  EXPECT_EQ(statuses(net.requester),
            (Statuses{Status::success, Status::local_protection_error, Status::flushed}));
}

TEST(Rc, WithStagingFullAnEarlyPacketIsLost) {
  Settings settings = rc_settings();
  settings.nic.max_staged = 1;
  Pair net(settings);
  const Packets packets = net.send(3);
  net.deliver(packets.at(1));
  EXPECT_EQ(net.deliver(packets.at(2)).size, 0);
  EXPECT_EQ(net.responder.counters().dropped(Drop::staging_full), 1);
  EXPECT_EQ(placed_by(net, packets[0]), (Offsets{0, kMtu}));
  EXPECT_EQ(placed_by(net, packets[2]), Offsets{2 * uint64_t{kMtu}});
}

TEST(Rc, RefusalsOfLaterPacketsShowThatTheOneInTurnWasLost) {
  Settings settings = rc_settings();
  settings.nic.max_qps_with_gaps = 0;
  Pair net(settings);
  Packets packets{net.send(2).at(1)};
  for (int round = 0; net.seq(packets.at(0)) != 0; ++round) {
    ASSERT_LT(round, 8);
    net.round_trip(packets);
    net.wait(1ns);
    packets = net.data();
  }
}

TEST(Rc, AQpThatEndsGivesItsSlotsBack) {
  for (const bool fails : {true, false}) {
    Pair net(rc_settings());
    net.deliver(net.send(2).at(1));
    EXPECT_EQ(net.responder.staged_packets(), 1);
    fails ? net.responder.fail_qp(kResponderQpn, Status::flushed) : net.responder.destroy_qp(kResponderQpn);
    EXPECT_EQ(net.responder.staged_packets(), 0);
  }
}

// Expects silence for exactly the peer's timer, then the immediate again.
Sent retry_after_the_timer(Pair& net) {
  net.wait(kRnrDelay - 1ns);
  EXPECT_TRUE(drain(net.requester, net.now).empty());
  net.wait(1ns);
  return only(net.data());
}

TEST(Rnr, AnImmediateIsTriedAsOftenAsAskedAndThenOnlyTheSenderFails) {
  for (const uint8_t retries : std::array<uint8_t, 3>{0, 1, 6}) {
    Pair net(rc_settings(retries));
    net.write(8);
    net.write_immediate(8);
    net.write(8);
    net.round_trip(net.data());
    EXPECT_EQ(completions(net.requester).size(), retries == 0 ? 4 : 1);
    for (int retry = 0; retry < retries; ++retry) {
      EXPECT_EQ(net.requester_failure(), Status::success);
      net.round_trip({retry_after_the_timer(net)});
    }
    EXPECT_EQ(net.requester_failure(), Status::rnr_retry_exceeded);
    EXPECT_TRUE(retries == 0 ||
                statuses(net.requester) == (Statuses{Status::rnr_retry_exceeded, Status::flushed}));
    EXPECT_EQ(net.responder.counters().rnr_naks_sent, retries + 1);
    net.post_receives(1);
    EXPECT_EQ(net.responder_failure(), Status::success);
    EXPECT_FALSE(net.responder.has_completions() || net.responder.take_due_payload());
  }
}

TEST(Rnr, SevenMeansForEverWhateverTheStallTimeout) {
  Settings settings = rc_settings();
  settings.qp.retry.stall_timeout_ms = 1;
  Pair net(settings);
  net.write_immediate(8);
  net.write(8);
  net.round_trip(net.data());
  net.write(8);  // which is not sent meanwhile
  for (int retry = 0; retry < 300; ++retry) net.round_trip({retry_after_the_timer(net)});
  net.post_receives(1);
  EXPECT_EQ(placed_by(net, retry_after_the_timer(net)), (Offsets{0, 0}));
  EXPECT_EQ(statuses(net.responder, Completion::Kind::immediate), Statuses{Status::success});
  net.deliver(net.replies());
  EXPECT_EQ(statuses(net.requester), Statuses(2, Status::success));
  EXPECT_EQ(net.seq(only(net.data())), 2);
}

TEST(Rnr, EachImmediateHasItsOwnRetriesAndARepeatedNakCostsNone) {
  Pair net(rc_settings(1));
  for (int count = 0; count < 3; ++count) {
    net.write_immediate(8);
    const Packets replies = net.replies_to(only(net.data()));
    net.deliver(replies);
    net.deliver(replies);
    net.post_receives(1);
    const Sent retry = retry_after_the_timer(net);
    EXPECT_EQ(placed_by(net, retry), Offsets{0});
    net.deliver(net.replies());
    net.deliver(replies);
    EXPECT_EQ(statuses(net.requester), Statuses{Status::success});
  }
}

TEST(Rnr, AProbeMakesUpForALostNakOrRetry) {
  Pair net(rc_settings(1));
  net.write_immediate(8);
  net.replies_to(only(net.data()));
  net.round_trip(net.await<wire::Probe>());
  retry_after_the_timer(net);
  net.post_receives(1);
  net.round_trip(net.await<wire::Probe>());
  EXPECT_EQ(statuses(net.requester), Statuses{Status::success});
  EXPECT_EQ(net.requester.counters().timeouts, 0);
}

}  // namespace
}  // namespace mrc::engine
