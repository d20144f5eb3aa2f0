// The states of EVs and ports, and the operations between endpoints.

#include <set>

#include "pair.hpp"

namespace mrc::engine {
namespace {

using enum EvState;
using wire::EndpointOp;
using wire::EndpointRequest;
using wire::EndpointResponse;
using wire::Mark;
using wire::Probe;
using wire::TrafficClass;

std::vector<uint16_t> ev_order(const Packets& packets) {
  std::vector<uint16_t> order;
  for (const Sent& packet : packets) order.push_back(packet.ev);
  return order;
}

std::set<uint16_t> evs_of(const Packets& packets) {
  const std::vector<uint16_t> order = ev_order(packets);
  return {order.begin(), order.end()};
}

PortMask ports_of(const Packets& packets) {
  PortMask ports = 0;
  for (const Sent& packet : packets) ports |= port_bit(packet.port);
  return ports;
}

void answer_with(Pair& net, const Sent& packet, Mark mark) {
  Sent sack = net.sack_of(packet);
  sack.sack().mark = mark;
  net.deliver(sack);
}

// Covers R9.3.1-1, R9.3.1-5, R9.3.1-6, R9.3.2-1.
TEST(Spraying, EveryEvIsUsedOnItsOwnPlaneBeforeAnyIsUsedAgain) {
  const Settings settings = Settings::with_evs(4, 8);
  Pair net(settings);
  for (int lap = 0; lap < 3; ++lap) {
    const Packets packets = net.send(32);
    EXPECT_EQ(evs_of(packets).size(), 32);
    for (const Sent& packet : packets) {
      EXPECT_EQ(packet.port, packet.ev / 8);
      EXPECT_EQ(packet.entropy, settings.nic.profile->entropy(packet.ev));
    }
  }
  for (unsigned plane = 0; plane < 4; ++plane) EXPECT_EQ(net.evs(good, plane), 8);
}

// Covers R9.4.1-1.
TEST(Spraying, AQpWithoutAProfileSpraysOver128Evs) {
  Pair net({.nic = {.ports = 8}});
  std::set<wire::Entropy> entropies;
  for (const Sent& packet : net.send(128)) entropies.insert(packet.entropy);
  EXPECT_EQ(entropies.size(), 128);
}

// Covers R9.3.1-3, R9.3.2-2.
TEST(Spraying, TheOrderDiffersBetweenQpsAndChangesWithTime) {
  Pair net(Settings::with_evs(1, 31));
  QpConfig other = net.requester.find_qp(kRequesterQpn)->config();
  other.qpn = 10;
  net.requester.create_qp(net.now, other);
  net.requester.post(net.now, other.qpn, net.request(31 * kMtu));
  std::set<std::vector<uint16_t>> orders{ev_order(net.data())};
  EXPECT_TRUE(orders.insert(ev_order(net.send(31))).second);
  for (int lap = 0; lap < 40; ++lap) orders.insert(ev_order(net.send(31)));
  EXPECT_GT(orders.size(), 3);
}

// Covers R9.3.2-1.
TEST(Spraying, ABusyPortIsPassedOver) {
  Pair net(Settings::with_evs(4, 8));
  net.write(20 * kMtu);
  const Packets packets = net.data(0b1010);
  EXPECT_EQ(packets.size(), 20);
  EXPECT_EQ(ports_of(packets), 0b1010);
}

// Covers R9.3.1-7, R9.3.1-8, R9.3.1-9, R9.3.1-12.
TEST(EvStates, AMarkOrATrimInTheFabricSkipsAnEvOnce) {
  for (const wire::Trim trim : {wire::Trim::none, wire::Trim::in_fabric, wire::Trim::last_hop}) {
    Pair net(Settings::with_evs(1, 8));
    const Sent packet = net.send(8).at(3);
    net.deliver(net.replies_to(trim == wire::Trim::none ? marked(packet) : trimmed(packet, trim)));
    EXPECT_EQ(net.evs(skip), trim == wire::Trim::last_hop ? 0 : 1);
    if (trim == wire::Trim::last_hop) continue;
    EXPECT_FALSE(evs_of(net.send(7)).contains(packet.ev));
    EXPECT_EQ(net.evs(good), 8);
    EXPECT_TRUE(evs_of(net.send(8)).contains(packet.ev));
  }
}

// Covers R9.3.1-12, R11.2.2-1.
TEST(EvStates, WhenAllAreSkippedOneIsMadeGoodAndUsed) {
  Pair net(Settings::with_evs(1, 2));
  for (const Sent& packet : net.send(2)) net.deliver(net.replies_to(marked(packet)));
  EXPECT_EQ(net.evs(skip), 2);
  EXPECT_EQ(net.send(1).size(), 1);
  EXPECT_EQ(net.evs(good), 2);
}

// Covers R9.3.2-3.
TEST(EvStates, FeedbackCountsForThePlaneThatTheRequestTook) {
  Pair net(Settings::with_evs(2, 8));
  net.write(8);
  net.deliver(marked(only(net.data(port_bit(0)))));
  const Packets replies = net.replies(port_bit(1));
  EXPECT_EQ(ports_of(replies), port_bit(1));
  net.deliver(replies);
  EXPECT_EQ(std::pair(net.evs(skip, 0), net.evs(skip, 1)), std::pair(1U, 0U));
}

// Covers R9.3.1-11, R9.3.1-12, R9.3.1-14, R9.3.1-15.
TEST(EvStates, AnEvAssumedBadCarriesOnlyProbesUntilOneIsAnswered) {
  for (const Mark mark : {Mark::none, Mark::skip_once, Mark::always_skip}) {
    Pair net(Settings::with_evs(1, 8));
    const Sent packet = net.send(2).at(1);
    answer_with(net, packet, Mark::always_skip);
    EXPECT_EQ(net.evs(assumed_bad), 1);
    EXPECT_FALSE(evs_of(net.send(40)).contains(packet.ev));

    Packets probes;
    while (probes.size() < 3) {
      const Packets next = net.await<Probe>();
      ASSERT_FALSE(next.empty());
      for (const Sent& probe : next) {
        if (probe.ev == packet.ev) probes.push_back(probe);
      }
    }
    answer_with(net, probes.back(), mark);
    EXPECT_EQ(net.evs(assumed_bad), mark == Mark::always_skip);
    EXPECT_EQ(net.evs(skip), mark == Mark::skip_once);
  }
}

// Covers R9.3.1-13.
TEST(EvStates, AnEvThatLosesEverythingIsAssumedBadAndReported) {
  Settings settings = Settings::with_evs(1, 8);
  settings.nic.report_paths = true;
  Pair net(settings);
  constexpr uint16_t kDead = 5;
  for (int round = 0; round < 10; ++round) {
    net.write(8 * kMtu);
    Packets packets = drain(net.requester, net.now);
    std::erase_if(packets, [](const Sent& packet) { return packet.ev == kDead; });
    net.round_trip(packets);
  }
  EXPECT_EQ(net.evs(assumed_bad), 1);
  EXPECT_FALSE(evs_of(net.send(16)).contains(kDead));
  const PathEvent event = net.requester.poll_path_event().value();
  EXPECT_EQ(std::tuple(event.qpn, event.ev, event.state), std::tuple(kRequesterQpn, kDead, assumed_bad));
  EXPECT_FALSE(net.requester.poll_path_event());
}

// Covers R9.3.1-6, R9.3.1-12, R9.3.2.1-1.
TEST(Denial, ADeniedEvStaysOutWhateverTheFeedbackUntilItIsAllowed) {
  const Settings settings = Settings::with_evs(1, 8);
  Pair net(settings);
  net.requester.set_ev_denied(net.now, nullptr, 0, true);  // before the QP has drawn its EVs
  const Packets packets = net.send(2);
  const uint16_t ev = packets.at(0).ev;
  net.requester.set_ev_denied(net.now, settings.nic.profile, ev, true);
  answer_with(net, packets[0], Mark::always_skip);
  answer_with(net, packets[0], Mark::skip_once);
  EXPECT_EQ(net.evs(denied), 2);
  const std::set<uint16_t> used = evs_of(net.send(30));
  EXPECT_EQ(used.size(), 6);
  EXPECT_FALSE(used.contains(0) || used.contains(ev));

  net.requester.set_ev_denied(net.now, settings.nic.profile, ev, false);
  EXPECT_EQ(net.evs(good), 7);
  EXPECT_TRUE(evs_of(net.send(14)).contains(ev));
}

// Covers R7.5.2.1-3, R9.3.2.1-1.
TEST(Denial, RepliesAvoidDeniedEvsEvenIfThatTakesAnotherPlane) {
  const Settings settings = Settings::with_evs(2, 4);
  Pair net(settings);
  for (unsigned ev = 0; ev < 7; ++ev) net.responder.set_ev_denied(net.now, settings.nic.profile, ev, true);
  for (Seq seq = 1; seq < 6; ++seq) EXPECT_EQ(net.sack_of(net.forge_write(seq)).ev, 7);
  net.requester.endpoint().call({.peer = kResponderId});
  EXPECT_EQ(only(net.replies_to(only(drain(net.requester, net.now)))).ev, 7);
}

// Covers R9.3.2.1-1.
TEST(Denial, ADeniedPortCarriesNothingUntilItIsAllowed) {
  Pair net(Settings::with_evs(3, 4));
  net.round_trip(net.send(3));
  net.requester.set_port_denied(net.now, 1, true);
  net.write(30 * kMtu);
  const Packets packets = drain(net.requester, net.now);
  EXPECT_EQ(ports_of(packets), 0b101);
  EXPECT_EQ(net.evs(denied, 1), 4);
  net.round_trip(packets);

  net.requester.set_port_denied(net.now, 1, false);
  net.write(kMtu);
  net.settle();
  EXPECT_EQ(ports_of(net.send(30)), 0b111);
}

// Covers R7.5.2.1-3.
TEST(PortStatus, RepliesLeaveByAnotherPlaneWhenTheirOwnIsDown) {
  Pair net(Settings::with_evs(2, 4));
  net.write(2 * kMtu);
  const Packets packets = net.data(port_bit(1));
  EXPECT_EQ(net.sack_of(packets.at(0)).port, 1);
  net.responder.set_port_up(net.now, 1, false);
  EXPECT_EQ(net.sack_of(packets.at(1)).port, 0);
}

// Covers R7.3-2, R7.3-3, R7.4.8-1, R7.4.8-2.
TEST(PortStatus, AChangeIsAnnouncedAnsweredAndActedOn) {
  for (const bool from_bit_1 : {false, true}) {
    Settings settings = Settings::with_evs(4, 4);
    settings.nic.port_status_from_bit_1 = from_bit_1;
    Pair net(settings);
    net.responder.set_port_up(net.now, 2, false);
    const Packets updates = net.replies();
    ASSERT_FALSE(updates.empty());
    EXPECT_EQ(ports_of(updates) & port_bit(2), 0);
    Sent update = updates[0];
    EXPECT_EQ(std::get<EndpointRequest>(update.packet.body),
              (EndpointRequest{.port_mask = from_bit_1 ? 0b10110U : 0b1011U, .op = EndpointOp::port_status}));
    EXPECT_EQ(std::pair(update.bth().dqp, update.traffic_class), std::pair(2U, TrafficClass::control));

    net.deliver(update);
    Sent response = only(drain(net.requester, net.now));
    EXPECT_EQ(std::get<EndpointResponse>(response.packet.body).op, EndpointOp::port_status);
    EXPECT_EQ(response.bth().psn, update.bth().psn);
    EXPECT_EQ(std::pair(response.bth().dqp, response.traffic_class), std::pair(2U, TrafficClass::control));
    EXPECT_EQ(ports_of(net.send(30)), 0b1011);
  }
}

TEST(PortStatus, ConcernsOnlyItsSenderAndGoesOnceToEachPeer) {
  Pair net(Settings::with_evs(2, 4));
  QpConfig second = net.responder.find_qp(kResponderQpn)->config();
  second.qpn = 10;
  net.responder.create_qp(net.now, second);
  net.responder.set_port_up(net.now, 1, false);
  const Sent update = only(net.replies());
  net.round_trip(net.send(1));
  net.requester.on_packet(net.now, {.packet = update.packet, .peer = 9});
  EXPECT_EQ(net.evs(good, 1), 4);
}

TEST(Denial, ConcernsOnlyItsProfile) {
  Pair net(Settings::with_evs(1, 4));
  net.send(1);
  net.requester.set_ev_denied(net.now, EvProfile::automatic(EvFormat::ecmp, 1, 4), 0, true);
  EXPECT_EQ(net.evs(denied), 0);
}

TEST(EvProbes, AnUnknownOperationAndAnotherPeersAnswerAreIgnored) {
  Pair net;
  net.requester.endpoint().call({.peer = kResponderId});
  Sent probe = only(drain(net.requester, net.now));
  net.requester.on_packet(net.now, {.packet = only(net.replies_to(probe)).packet, .peer = 9});
  EXPECT_FALSE(net.requester.endpoint().poll_answer());
  std::get<EndpointRequest>(probe.packet.body).op = EndpointOp{2};
  EXPECT_TRUE(net.replies_to(probe).empty());
}

// Covers R7.3-1.
TEST(PortStatus, AnUpdateThatIsOvertakenDoesNotKeepAPlaneOut) {
  Pair net(Settings::with_evs(2, 4));
  net.round_trip(net.send(2));
  net.responder.set_port_up(net.now, 1, false);
  const Packets down = net.replies();
  net.responder.set_port_up(net.now, 1, true);
  net.deliver(net.replies());
  net.deliver(down);
  EXPECT_EQ(net.evs(assumed_bad, 1), 4);
  net.write(kMtu);
  net.settle();
  EXPECT_EQ(ports_of(net.send(10)), 0b11);
}

// Covers R7.3-2, R7.3-3, R7.4.7-1, R7.4.7-2, R7.4.7-4, R7.4.7-5.
TEST(EvProbes, TakeTheChosenEvAndClassAndMeasureTheRttWithoutAQp) {
  for (const EvFormat format : {EvFormat::ecmp, EvFormat::structured, EvFormat::srv6}) {
    for (const TrafficClass traffic_class : {TrafficClass::trimmable, TrafficClass::control}) {
      Pair net({.nic = {.ports = 2, .profile = EvProfile::automatic(format, 2, 4)}});
      net.requester.destroy_qp(kRequesterQpn);
      net.responder.destroy_qp(kResponderQpn);
      const uint16_t id = net.requester.endpoint()
                              .call({.peer = kResponderId, .ev = 6, .traffic_class = traffic_class})
                              .value();
      EXPECT_TRUE(drain(net.requester, net.now, port_bit(0)).empty());
      Sent probe = only(drain(net.requester, net.now));
      EXPECT_EQ(std::tuple(probe.ev, probe.port, probe.traffic_class), std::tuple(6, 1, traffic_class));
      EXPECT_EQ(std::pair(probe.bth().dqp, probe.bth().psn), std::pair(2U, wire::Psn{id}));

      net.wait(kRtt);
      net.deliver(probe);
      net.wait(WireTicks{50});
      Sent response = only(net.replies());
      EXPECT_EQ(std::pair(response.bth().dqp, response.bth().psn), std::pair(2U, wire::Psn{id}));
      EXPECT_EQ(std::pair(response.peer, response.traffic_class),
                std::pair(kRequesterId, TrafficClass::control));
      EXPECT_EQ(response.profile->format(), format);
      net.deliver(response);
      const EndpointAnswer answer = net.requester.endpoint().poll_answer().value();
      EXPECT_EQ(std::tuple(answer.id, answer.peer, answer.port, answer.rtt),
                std::tuple(id, kResponderId, 1, kRtt));
    }
  }
}

// Covers R7.3-1, R7.4.7-3.
TEST(EvProbes, HaveDistinctIdsAndMayBeLostReorderedOrRepeated) {
  Pair net;
  Endpoint& endpoint = net.requester.endpoint();
  std::set<uint16_t> ids;
  for (int count = 0; count < 1000; ++count) ids.insert(endpoint.call({.peer = kResponderId}).value());
  EXPECT_EQ(ids.size(), 1000);
  EXPECT_FALSE(endpoint.call({.peer = kResponderId, .ev = 256}));
  Packets probes = drain(net.requester, net.now);
  for (const size_t index : {700, 3, 700}) net.deliver(net.replies_to(probes.at(index)));
  for (const size_t index : {700, 3})
    EXPECT_EQ(endpoint.poll_answer().value().id, value(probes[index].bth().psn));
  EXPECT_FALSE(endpoint.poll_answer());
  EXPECT_TRUE(net.await<EndpointRequest>().empty());
}

TEST(EvProbes, ThoseThatAreGivenUpHoldNoMemoryAndGetNoAnswer) {
  Pair net;
  Endpoint& endpoint = net.requester.endpoint();
  const uint16_t awaited = endpoint.call({.peer = kResponderId}).value();
  for (int count = 0; count < 1000; ++count) endpoint.call({.peer = kResponderId});
  const Packets probes = drain(net.requester, net.now);
  endpoint.forget([&](uint16_t id) { return id != awaited; });
  EXPECT_LT(endpoint.heap_bytes(), 100U);
  for (const size_t index : {5, 0}) net.deliver(net.replies_to(probes.at(index)));
  EXPECT_EQ(endpoint.poll_answer().value().id, awaited);
  EXPECT_FALSE(endpoint.poll_answer());
}

TEST(EvProbes, AnUpdatesAnswerIsNotTakenForThatOfALostProbeWithTheSameId) {
  Pair net;
  Endpoint& endpoint = net.requester.endpoint();
  const uint16_t lost = endpoint.call({.peer = kResponderId}).value();
  for (int count = 0; count < 1 << 16; ++count) {
    drain(net.requester, net.now);
    endpoint.call({.peer = kResponderId, .op = EndpointOp::port_status, .report_answer = false});
  }
  Sent update = only(drain(net.requester, net.now));
  ASSERT_EQ(update.bth().psn, wire::Psn{lost});
  net.deliver(net.replies_to(update));
  EXPECT_FALSE(endpoint.poll_answer());
}

}  // namespace
}  // namespace mrc::engine
