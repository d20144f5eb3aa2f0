// Every way in which a QP fails, what each end reports, and what is flushed.

#include <functional>

#include "pair.hpp"
#include "protocol/wire/packet_codec.hpp"

namespace mrc::engine {
namespace {

using enum Status;
using wire::Ack;
using wire::Opcode;
using wire::Syndrome;
using Alteration = std::function<void(Sent&)>;

// Sends three messages and spoils a packet of the second, which is `size` bytes long.
void expect_nak(uint32_t size, size_t index, const Alteration& spoil, Syndrome syndrome,
                const Settings& settings = {}) {
  const bool access = syndrome == Syndrome::remote_access;
  Pair net(settings);
  net.responder.regions().add(
      {.address = kRegion.address, .size = kRegion.size, .key = 1, .writable = false});
  net.responder.regions().add({.address = kRegion.address, .size = kRegion.size, .key = 2, .domain = 5});
  net.post_receives(1);
  for (const uint32_t bytes : {8U, size, 8U}) net.write(bytes);
  Packets packets = net.data();
  net.replies_to(packets.at(0));  // the ACK is lost, so only the NAK can vouch for this one
  spoil(packets.at(1 + index));
  EXPECT_EQ(net.deliver(packets[1 + index]).size, 0);

  Sent nak = only(net.replies());
  EXPECT_EQ(nak.ack().syndrome, syndrome);
  EXPECT_EQ(net.seq(nak), 1 + index);
  EXPECT_EQ(net.responder_failure(), access ? local_protection_error : local_operation_error);
  EXPECT_EQ(statuses(net.responder, Completion::Kind::immediate), Statuses{flushed});
  net.deliver(nak);
  const Status status = access ? remote_access_error : remote_invalid_request;
  EXPECT_EQ(statuses(net.requester), (Statuses{success, status, flushed}));
  EXPECT_EQ(net.requester_failure(), status);
}

Alteration payload(uint16_t size) {
  return [=](Sent& packet) { packet.write().payload_size = size; };
}
Alteration dmalen(uint32_t size) {
  return [=](Sent& packet) { packet.write().message_size = size; };
}
Alteration address(uint64_t value) {
  return [=](Sent& packet) { packet.write().address = value; };
}

// Covers R6.2.4-2, R10.2.1-1.
TEST(Errors, SendsReadsAtomicsAndReservedOpcodesAreInvalidRequests) {
  for (const int opcode : {0xc0, 0xc4, 0xcc, 0xd3, 0xd4, 0xdf}) {
    SCOPED_TRACE(opcode);
    expect_nak(
        8, 0, [&](Sent& packet) { packet.bth().opcode = static_cast<Opcode>(opcode); },
        Syndrome::invalid_request);
  }
}

// Covers R6.3.5-3.
TEST(Errors, APayloadMustFitItsOpcode) {
  for (const size_t first_or_middle : {0, 1}) {
    expect_nak(3 * kMtu, first_or_middle, payload(kMtu - 4), Syndrome::invalid_request);
    expect_nak(3 * kMtu, first_or_middle, payload(kMtu + 4), Syndrome::invalid_request);
  }
  expect_nak(3 * kMtu, 2, payload(0), Syndrome::invalid_request);
  expect_nak(3 * kMtu, 2, payload(kMtu + 1), Syndrome::invalid_request);
  const auto oversized = [](Sent& packet) {
    packet.write().message_size = packet.write().payload_size = kMtu + 1;
  };
  expect_nak(kMtu, 0, oversized, Syndrome::invalid_request);
}

// Covers R6.3.5-2.
TEST(Errors, APayloadMustFitItsMessageAndTheMessageThePort) {
  expect_nak(8, 0, dmalen(9), Syndrome::invalid_request);
  expect_nak(3 * kMtu, 0, dmalen(kMtu), Syndrome::invalid_request);
  expect_nak(3 * kMtu, 1, dmalen(2 * kMtu), Syndrome::invalid_request);
  expect_nak(3 * kMtu, 2, dmalen(3 * kMtu - 1), Syndrome::invalid_request);
  expect_nak(3 * kMtu, 0, dmalen(4 * kMtu), Syndrome::invalid_request,
             {.nic = {.max_message_size = 3 * kMtu}});
}

// Covers R6.2.2.2-4, R6.2.4-1, R6.3.5-1.
TEST(Errors, EveryPacketIsCheckedForKeyRightsDomainAndBounds) {
  const uint64_t end = kRegion.address + kRegion.size;
  for (const size_t index : {0, 1, 2}) {
    SCOPED_TRACE(index);
    for (const uint32_t key : {1U, 2U, 3U}) {
      expect_nak(
          3 * kMtu, index, [&](Sent& packet) { packet.write().key = key; }, Syndrome::remote_access);
    }
    for (const uint64_t outside : {kRegion.address - 1, end - kMtu + 1, ~uint64_t{0}})
      expect_nak(3 * kMtu, index, address(outside), Syndrome::remote_access);
  }
  expect_nak(3 * kMtu, 0, address(end - 2 * kMtu),
             Syndrome::remote_access);  // the packet fits, its message not
}

TEST(Errors, AnEmptyWriteNeedsNoKey) {
  Pair net;
  net.post({.key = 12345});
  net.settle();
  EXPECT_EQ(statuses(net.requester), Statuses{success});
}

// Covers R6.3.5-5.
TEST(Errors, AnImmediateBeyondTheAdvertisedNumberIsAnInvalidRequest) {
  Pair net({.responder = {.max_immediates = 2}});
  net.post_receives(4);
  for (const Seq seq : {1, 2, 3}) {
    EXPECT_EQ(net.responder_failure(), success);
    Sent packet = net.forge_write(seq);
    packet.bth().opcode = Opcode::write_only_immediate;
    net.deliver(packet);
  }
  EXPECT_EQ(only(net.replies()).ack().syndrome, Syndrome::invalid_request);
  EXPECT_EQ(net.responder_failure(), local_operation_error);
  EXPECT_EQ(statuses(net.responder, Completion::Kind::immediate), Statuses(4, flushed));
}

// Covers R6.2.4-2, R6.3.3-2, R7.2.1-2.
TEST(Errors, AnImmediateWithoutAReceiveFailsThoughItWasSacked) {
  Pair net;
  net.write(8);
  net.write_immediate(8);
  net.write(8);
  const Packets packets = net.data();
  net.round_trip({packets.at(1), packets.at(2)});
  EXPECT_FALSE(net.requester.has_completions());

  Sent nak = only(net.replies_to(packets[0]));
  EXPECT_EQ(nak.ack().syndrome, Syndrome::remote_operation);
  EXPECT_EQ(net.responder_failure(), completion_overflow);
  net.deliver(nak);
  EXPECT_EQ(statuses(net.requester), (Statuses{success, remote_operation_error, flushed}));
  EXPECT_EQ(net.requester_failure(), remote_operation_error);
}

TEST(Errors, ANakDoesNotVouchForAMessageThatItOvertook) {
  Pair net;
  net.write(8);
  net.post({.key = 12345, .size = 8});
  net.round_trip({net.data().at(1)});
  EXPECT_EQ(statuses(net.requester), (Statuses{flushed, remote_access_error}));
}

TEST(Errors, AFailedResponderPlacesNothingAndRepeatsItsNak) {
  Pair net;
  net.post({.key = 12345, .size = 8});
  net.replies_to(only(net.data()));
  EXPECT_EQ(net.deliver(net.forge_write(1)).size, 0);
  net.replies();
  net.round_trip(net.await<wire::Probe>());
  EXPECT_EQ(net.requester_failure(), remote_access_error);
}

// Covers R7.4.4-5, R7.4.4-7, R7.4.4-8.
TEST(Errors, AnUnexpectedEventFailsBothEndsAtOnce) {
  Pair net;
  net.write(8);
  net.write(8);
  Sent nack = only(net.replies_to(refused(net.data().at(0), wire::NackReason::unexpected_event)));
  EXPECT_EQ(nack.nack().reason, wire::NackReason::unexpected_event);
  EXPECT_EQ(net.responder_failure(), local_operation_error);
  net.deliver(nack);
  EXPECT_EQ(statuses(net.requester), (Statuses{remote_operation_error, flushed}));
  EXPECT_TRUE(net.await<wire::Write>().empty());
}

// Covers R6.2.4-1.
TEST(Errors, SequenceAndRnrNaksAreBadResponses) {
  for (const int syndrome : {0x60, 0x21, 0x64}) {
    Pair net;
    Sent nak = the<Ack>(net.replies_to(only(net.send(1))));
    nak.ack() = {.syndrome = static_cast<Syndrome>(syndrome)};
    net.deliver(nak);
    EXPECT_EQ(statuses(net.requester), Statuses{bad_response});
  }
}

// Covers R6.2.4-1.
TEST(Errors, FeedbackAboutWhatWasNeverSentIsIgnored) {
  Pair net;
  const Packets packets = net.send(2);
  const Sent nack = only(net.replies_to(trimmed(packets.at(1))));
  const Packets replies = net.replies_to(asking(packets[0]));
  const Sent sack = the<wire::Sack>(replies);
  const Sent ack = the<Ack>(replies);
  const std::vector<std::pair<Sent, Alteration>> ghosts = {
      {ack, [&](Sent& ghost) { ghost.bth().psn = net.psn(2); }},
      {ack,
       [&](Sent& ghost) { ghost.bth().psn = net.psn(-9), ghost.ack().syndrome = Syndrome::remote_access; }},
      {sack, [&](Sent& ghost) { ghost.bth().psn = ghost.sack().cumulative = net.psn(2); }},
      {sack, [&](Sent& ghost) { ghost.bth().psn = net.psn(1); }},
      {sack, [](Sent& ghost) { ghost.sack().bitmap = 0b101; }},
      {sack, [](Sent& ghost) { ghost.sack().trigger_offset = 2; }},
      {sack, [](Sent& ghost) { ++ghost.sack().requester_id; }},
      {nack, [&](Sent& ghost) { ghost.nack().psn = net.psn(2); }},
      {nack, [](Sent& ghost) { ghost.nack().reason = wire::NackReason{0x03}; }}};
  for (auto [ghost, alter] : ghosts) {
    alter(ghost);
    net.deliver(ghost);
  }
  EXPECT_EQ(net.requester.counters().dropped(Drop::bad_feedback), ghosts.size());
  EXPECT_EQ(net.statistics().in_flight, 2 * kFullPacket);
  EXPECT_FALSE(net.requester.has_completions());
}

// Covers R6.2.4-1, R6.3.5-1.
TEST(Errors, UnpolledCompletionsOverflowAtEitherEnd) {
  Pair net({.nic = {.max_completions = 2}});
  net.post_receives(3);
  for (int count = 0; count < 3; ++count) {
    EXPECT_EQ(net.requester_failure(), success);
    EXPECT_EQ(net.responder_failure(), success);
    net.write_immediate(8);
    net.settle();
  }
  EXPECT_EQ(net.requester_failure(), completion_overflow);
  EXPECT_EQ(net.responder_failure(), completion_overflow);
}

// Covers R6.2.4-1, R6.3.5-1.
TEST(Errors, ALocalFailureFlushesBothQueuesAndWhateverIsPostedLater) {
  Pair net;
  net.requester.post_receive(kRequesterQpn, 50);
  net.write(8);
  net.post({.id = 2, .signalled = false});
  const Packets packets = net.data();
  net.requester.fail_qp(kRequesterQpn, local_protection_error);
  net.requester.fail_qp(kRequesterQpn, bad_response);
  net.post({.id = 3});
  net.requester.post_receive(kRequesterQpn, 51);
  net.round_trip(packets);

  using enum Completion::Kind;
  std::vector<std::tuple<uint64_t, Completion::Kind, Status>> seen;
  for (const Completion& c : completions(net.requester)) seen.emplace_back(c.id, c.kind, c.status);
  EXPECT_EQ(seen, (decltype(seen){{1, write, local_protection_error},
                                  {2, write, flushed},
                                  {50, immediate, flushed},
                                  {0, failure, local_protection_error},
                                  {3, write, flushed},
                                  {51, immediate, flushed}}));
  EXPECT_TRUE(net.await<wire::Write>().empty());
}

TEST(Errors, AFailingResponderFlushesItsOwnWritesToo) {
  Pair net;
  net.responder.post(net.now, kResponderQpn, net.request(8));
  net.deliver(refused(net.forge_write(0), wire::NackReason::unexpected_event));
  EXPECT_EQ(statuses(net.responder), Statuses{flushed});
  EXPECT_TRUE(all<wire::Write>(net.replies()).empty());
}

// Covers R6.2.4-1.
TEST(Errors, APostThatCannotBeMetIsRefusedAndChangesNothing) {
  Settings settings{.nic = {.max_message_size = 100}, .responder = {.max_immediates = 0}};
  settings.qp.send_queue = settings.qp.receive_queue = 1;
  Pair net(settings);
  const auto post = [&](const WorkRequest& request) {
    return net.requester.post(net.now, kRequesterQpn, request);
  };
  EXPECT_EQ(post(net.request(101)), PostResult::too_long);
  EXPECT_EQ(post(net.request(8, true)), PostResult::immediates_unsupported);
  EXPECT_EQ(net.requester.post(net.now, 99, {}), PostResult::no_such_qp);
  EXPECT_EQ(post(net.request(100)), PostResult::accepted);
  EXPECT_EQ(post(net.request(8)), PostResult::queue_full);
  net.post_receives(1);
  EXPECT_EQ(net.responder.post_receive(kResponderQpn, 0), PostResult::queue_full);
  EXPECT_EQ(net.responder.post_receive(99, 0), PostResult::no_such_qp);
  net.settle();
  EXPECT_EQ(statuses(net.requester), Statuses{success});
}

// As a faulty peer would send it: the iCRC holds, but a few bits of the headers are wrong.
Sent garbled(Sent sent, Random& random) {
  std::vector<uint8_t> bytes(wire::udp_size(sent.packet) + wire::kMaxHeadersSize);
  const uint32_t size = wire::encode_headers(sent.packet, std::span{bytes}.first<wire::kMaxHeadersSize>());
  bytes.resize(wire::udp_size(sent.packet) - wire::kUdpSize);
  do {
    bytes[random.below(size)] ^= static_cast<uint8_t>(1 << random.below(8));
  } while (random.chance(0.3));
  if (wire::Packet packet; wire::decode_packet(bytes, packet) == wire::DecodeStatus::ok) sent.packet = packet;
  return sent;
}

TEST(Errors, WhateverAPeerSendsMemoryIsSafeAndEachRequestEndsOnceInOrder) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Settings settings = Settings::with_evs(1 + random.below(3), 4);
    settings.nic.seed = seed;
    settings.nic.burst.packets = 1 + random.below(4);
    settings.qp.timestamps = random.chance(0.5);
    settings.qp.retry = {.timeout = 7, .linear = 7, .exponential = 3};
    settings.qp.congestion = {.line_rate = random.chance(0.5) ? 100e9 : 0};
    const double faulty_requests = random.chance(0.5) ? 0.02 : 0;
    Pair net(settings);
    constexpr uint64_t kRequests = 20;
    net.post_receives(kRequests);
    for (uint64_t id = 0; id < kRequests; ++id)
      net.post(net.request(random.below(9 * kMtu), random.chance(0.5)));

    uint64_t ended = 0;
    Packets on_the_way;
    for (int step = 0; ended < kRequests; ++step) {
      ASSERT_LT(step, 100'000) << "the QP neither finishes nor fails";
      for (Nic* nic : {&net.requester, &net.responder}) {
        for (const Sent& packet : drain(*nic, net.now)) on_the_way.push_back(packet);
      }
      for (const Completion& completion : completions(net.requester)) {
        if (completion.kind != Completion::Kind::write) continue;
        ASSERT_EQ(completion.id, ++ended);
      }
      net.wait(on_the_way.empty() ? 50us : 100ns);
      if (on_the_way.empty()) continue;

      const auto chosen = on_the_way.begin() + random.below(static_cast<uint32_t>(on_the_way.size()));
      Sent packet = *chosen;
      if (random.chance(0.9)) on_the_way.erase(chosen);
      if (random.chance(0.05)) continue;
      if (packet.is<wire::Write>() && random.chance(0.1)) packet = trimmed(packet);
      if (packet.trim == wire::Trim::none && random.chance(packet.is<wire::Write>() ? faulty_requests : 0.3))
        packet = garbled(packet, random);
      const Placement placement = net.deliver(packet);
      if (placement.size == 0) continue;
      ASSERT_LE(placement.destination - kRegion.destination, kRegion.size - placement.size);
    }
  }
}

}  // namespace
}  // namespace mrc::engine
