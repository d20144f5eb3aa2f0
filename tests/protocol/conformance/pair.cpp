#include "pair.hpp"

#include <stdexcept>
#include <string>

#include "protocol/wire/packet_codec.hpp"

namespace mrc::engine {
namespace {

NicConfig reseeded(NicConfig config) {
  ++config.seed;
  return config;
}

// Cuts every field to its width on the wire, and a trimmed packet to what a switch keeps.
wire::Packet through_codec(const Sent& sent) {
  const auto udp_length = static_cast<uint16_t>(wire::udp_size(sent.packet));
  std::vector<uint8_t> bytes(udp_length + wire::kMaxHeadersSize);
  wire::encode_headers(sent.packet, std::span{bytes}.first<wire::kMaxHeadersSize>());
  const bool whole = sent.trim == wire::Trim::none;
  bytes.resize(whole ? udp_length - wire::kUdpSize : wire::kTrimmedPacketSize);
  wire::Packet packet;
  EXPECT_EQ(
      whole ? wire::decode_packet(bytes, packet) : wire::decode_trimmed_packet(bytes, udp_length, packet),
      wire::DecodeStatus::ok);
  return packet;
}

}  // namespace

Settings Settings::unlimited() {
  Settings settings;
  settings.qp.congestion.line_rate = 1e14;
  settings.qp.congestion.controller = controller_named("none");
  return settings;
}

Settings Settings::with_evs(unsigned planes, unsigned per_plane) {
  Settings settings = unlimited();
  settings.nic.ports = planes;
  settings.nic.profile = EvProfile::automatic(EvFormat::ecmp, planes, per_plane);
  settings.qp.paths.min_active = 1;
  return settings;
}

Sent marked(Sent packet) {
  packet.congested = true;
  return packet;
}

Sent trimmed(Sent packet, wire::Trim trim) {
  packet.trim = trim;
  return packet;
}

Sent refused(Sent packet, wire::NackReason reason) {
  packet.refusal = reason;
  return packet;
}

Sent asking(Sent packet, bool ack_request) {
  packet.bth().ack_request = ack_request;
  return packet;
}

Sent only(const Packets& packets) {
  if (packets.size() != 1) throw std::runtime_error(std::to_string(packets.size()) + " packets, not one");
  return packets.front();
}

Packets drain(Nic& nic, Time now, PortMask ready) {
  Packets packets;
  for (Sent packet; nic.next_packet(now, ready, packet); packet = {}) {
    if (packets.size() == 100'000) throw std::runtime_error("the NIC never stops sending");
    packet.time = now;
    packets.push_back(packet);
  }
  return packets;
}

std::vector<Completion> completions(Nic& nic) {
  std::vector<Completion> result;
  while (const std::optional<Completion> completion = nic.poll_completion()) result.push_back(*completion);
  return result;
}

Statuses statuses(Nic& nic, Completion::Kind kind) {
  Statuses result;
  for (const Completion& completion : completions(nic)) {
    if (completion.kind == kind) result.push_back(completion.status);
  }
  return result;
}

Pair::Pair(const Settings& settings)
    : requester(settings.nic), responder(reseeded(settings.nic)), first_psn_(settings.first_psn) {
  QpConfig qp = settings.qp;
  qp.qpn = kRequesterQpn;
  qp.peer_qpn = kResponderQpn;
  qp.peer = kResponderId;
  qp.first_sent_psn = first_psn_;
  qp.local = settings.requester;
  qp.remote = settings.responder;
  requester.create_qp(now, qp);

  qp.peer = kRequesterId;
  std::swap(qp.qpn, qp.peer_qpn);
  std::swap(qp.first_sent_psn, qp.first_received_psn);
  std::swap(qp.local, qp.remote);
  responder.create_qp(now, qp);
  requester.regions().add(kRegion);
  responder.regions().add(kRegion);
}

WorkRequest Pair::request(uint32_t size, bool immediate) {
  ++requests_;
  return {.id = requests_,
          .source = kSource,
          .address = kRegion.address,
          .key = kRegion.key,
          .size = size,
          .immediate = static_cast<uint32_t>(requests_),
          .has_immediate = immediate};
}

void Pair::post(const WorkRequest& request) {
  EXPECT_EQ(requester.post(now, kRequesterQpn, request), PostResult::accepted);
}

void Pair::post_receives(unsigned count) {
  while (count-- > 0) EXPECT_EQ(responder.post_receive(kResponderQpn, ++receives_), PostResult::accepted);
}

Packets Pair::replies(PortMask ready) {
  Packets packets = drain(responder, now, ready);
  std::erase_if(packets, [](const Sent& packet) { return packet.is<wire::Probe>(); });
  return packets;
}

Packets Pair::send(uint32_t packets) {
  write(packets * kMtu);
  return data();
}

Placement Pair::deliver(const Sent& packet) {
  const bool forward = packet.peer == kResponderId;
  return (forward ? responder : requester)
      .on_packet(now, {.packet = through_codec(packet),
                       .entropy = packet.entropy,
                       .peer = forward ? kRequesterId : kResponderId,
                       .port = packet.port,
                       .congested = packet.congested,
                       .trim = packet.trim,
                       .refusal = packet.refusal});
}

void Pair::deliver(const Packets& packets) {
  for (const Sent& packet : packets) deliver(packet);
}

Packets Pair::replies_to(const Sent& packet) {
  deliver(packet);
  return replies();
}

void Pair::round_trip(const Packets& packets) {
  Packets answers;
  for (const Sent& packet : packets) {
    for (const Sent& reply : replies_to(packet)) answers.push_back(reply);
  }
  wait(kRtt);
  deliver(answers);
  wait(0ns);
}

void Pair::settle() {
  for (int round = 0; round < 10'000; ++round) {
    const Packets packets = drain(requester, now);
    if (packets.empty()) return;
    round_trip(packets);
  }
  ADD_FAILURE() << "the requester never comes to rest";
}

Sent Pair::forge_write(Seq seq) const {
  Sent packet;
  packet.peer = kResponderId;
  packet.packet = {.bth = requester.find_qp(kRequesterQpn)->config().bth(wire::Opcode::write_only, psn(seq)),
                   .body = wire::Write{
                       .address = kRegion.address, .key = kRegion.key, .message_size = 8, .payload_size = 8}};
  return packet;
}

Sent Pair::forge_probe(uint16_t id) const {
  Sent packet;
  packet.peer = kResponderId;
  make_probe(now, requester.find_qp(kRequesterQpn)->config(), id, packet);
  return packet;
}

void Pair::wait(Duration span) {
  const Time end = now + span;
  while (requester.deadline() <= end) {
    now = std::max(now, requester.deadline());
    requester.on_deadline(now);
  }
  now = end;
}

}  // namespace mrc::engine
