#include "protocol/wire/frame_codec.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/core/check.hpp"
#include "protocol/wire/bytes.hpp"
#include "protocol/wire/icrc.hpp"

namespace mrc::wire {
namespace {

bool is_trim_nack(const Packet& packet) {
  const auto* nack = std::get_if<Nack>(&packet.body);
  return nack && is_trim(nack->reason);
}

uint16_t udp_length_field(const Packet& packet) {
  const uint16_t original = is_trim_nack(packet) ? std::get<Nack>(packet.body).trimmed_udp_length : 0;
  return original != 0 ? original : static_cast<uint16_t>(udp_size(packet));
}

// From the BTH to the end of the frame.
uint32_t carried_size(const Frame& frame) {
  const uint32_t whole = udp_size(frame.packet) - kUdpSize;
  return frame.trim == Trim::none ? whole : std::min(whole, kTrimmedPacketSize);
}

uint8_t* encode_envelope(const Envelope& envelope, IpVersion inner, uint32_t inner_size, uint8_t* out) {
  MRC_CHECK(envelope.ip.version() == IpVersion::v6);
  const IpProtocol next = inner == IpVersion::v4 ? IpProtocol::ipv4 : IpProtocol::ipv6;
  const auto size = static_cast<uint16_t>(envelope.size() - kIpv6Size + inner_size);
  out = encode_ip_header(envelope.ip, {envelope.routing ? IpProtocol::routing : next, size}, out);
  return envelope.routing ? encode_routing_header(*envelope.routing, next, out) : out;
}

IcrcSeed seed_of(const Encapsulation& headers, std::span<const uint8_t> frame) {
  return icrc_seed(frame.subspan(headers.ip_offset(), headers.bth_offset() - headers.ip_offset()));
}

// Called with the outer header in `out.ip`. Leaves the inner one there, and `payload` describing what it
// carries.
DecodeStatus decode_envelope(std::span<const uint8_t> bytes, Encapsulation& out, IpPayload& payload) {
  Envelope& envelope = out.envelope.emplace(Envelope{.ip = out.ip});
  if (payload.protocol == IpProtocol::routing) {
    const auto rest = bytes.subspan(out.ethernet.size() + kIpv6Size);
    const auto status =
        decode_routing_header(rest, envelope.routing.emplace(RoutingHeader{}), payload.protocol);
    if (status != DecodeStatus::ok) return status;
  }
  if (payload.protocol != IpProtocol::ipv4 && payload.protocol != IpProtocol::ipv6)
    return DecodeStatus::not_mrc;
  const IpVersion inner = payload.protocol == IpProtocol::ipv4 ? IpVersion::v4 : IpVersion::v6;
  return decode_ip_header(bytes.subspan(out.ip_offset()), inner, out.ip, payload);
}

DecodeStatus decode_whole(std::span<const uint8_t> bytes, const StatedLengths& lengths, Frame& out) {
  if (lengths.outermost_end > bytes.size()) return DecodeStatus::truncated;
  if (lengths.ip_end != lengths.outermost_end) return DecodeStatus::bad_length;
  const auto packet = bytes.first(lengths.ip_end).subspan(out.encapsulation.bth_offset());
  if (const auto status = decode_packet(packet, out.packet); status != DecodeStatus::ok) return status;

  if (is_trim_nack(out.packet))
    std::get<Nack>(out.packet.body).trimmed_udp_length = lengths.udp_length;
  else if (lengths.udp_length != kUdpSize + packet.size())
    return DecodeStatus::bad_length;

  out.payload = packet.subspan(headers_size(out.packet.bth), payload_size(out.packet));
  if (out.packet.bth.encrypted) return DecodeStatus::ok;
  return icrc_matches(seed_of(out.encapsulation, bytes), packet) ? DecodeStatus::ok : DecodeStatus::bad_icrc;
}

DecodeStatus decode_trimmed(std::span<const uint8_t> bytes, const StatedLengths& lengths, Frame& out) {
  // Some switches leave the IP length as it was.
  const size_t end = std::min<size_t>(bytes.size(), lengths.outermost_end);
  out.payload = {};
  return decode_trimmed_packet(bytes.first(end).subspan(out.encapsulation.bth_offset()), lengths.udp_length,
                               out.packet);
}

}  // namespace

uint32_t frame_size(const Frame& frame) { return frame.encapsulation.bth_offset() + carried_size(frame); }

void encode_encapsulation(const Frame& frame, uint8_t* out) {
  const Encapsulation& headers = frame.encapsulation;
  const uint32_t size = frame_size(frame);
  out = encode_ethernet_header(headers.ethernet, headers.outermost().version(), out);
  if (headers.envelope)
    out = encode_envelope(*headers.envelope, headers.ip.version(), size - headers.ip_offset(), out);

  // Trimming shortens only the outermost length.
  const uint32_t udp_bytes = headers.envelope ? udp_size(frame.packet) : size - headers.udp_offset();
  out = encode_ip_header(headers.ip, {IpProtocol::udp, static_cast<uint16_t>(udp_bytes)}, out);
  store16(out, headers.source_port);
  store16(out + 2, headers.destination_port);
  store16(out + 4, udp_length_field(frame.packet));
  store16(out + 6, 0);  // no checksum, over IPv6 too
}

uint32_t encode_frame(const Frame& frame, std::span<uint8_t> out) {
  const Encapsulation& encapsulation = frame.encapsulation;
  const uint32_t size = frame_size(frame);
  const uint32_t payload_bytes = payload_size(frame.packet);
  MRC_CHECK(size <= out.size() &&
            size - encapsulation.ethernet.size() <= std::numeric_limits<uint16_t>::max());
  MRC_CHECK(frame.payload.empty() || frame.payload.size() == payload_bytes);
  encode_encapsulation(frame, out.data());

  // A control packet can be shorter than the room that encode_headers asks for.
  std::array<uint8_t, kMaxHeadersSize> headers{};
  const uint32_t header_bytes = encode_headers(frame.packet, headers);
  uint8_t* bth = out.data() + encapsulation.bth_offset();
  if (frame.trim != Trim::none) {
    std::copy_n(headers.data(), carried_size(frame), bth);
    return size;
  }

  uint8_t* payload = std::copy_n(headers.data(), header_bytes, bth);
  uint8_t* trailer = frame.payload.empty() ? std::fill_n(payload, payload_bytes, 0)
                                           : std::copy_n(frame.payload.data(), payload_bytes, payload);
  if (frame.packet.bth.encrypted)
    std::fill(trailer, out.data() + size, 0);
  else
    write_trailer(seed_of(encapsulation, out), {bth, payload}, {payload, trailer}, trailer);
  return size;
}

DecodeStatus decode_encapsulation(std::span<const uint8_t> bytes, Encapsulation& out,
                                  StatedLengths& lengths) {
  out.envelope.reset();
  IpVersion version{};
  IpPayload payload;
  auto status = decode_ethernet_header(bytes, out.ethernet, version);
  if (status != DecodeStatus::ok) return status;
  status = decode_ip_header(bytes.subspan(out.ethernet.size()), version, out.ip, payload);
  if (status != DecodeStatus::ok) return status;
  lengths.outermost_end = out.udp_offset() + payload.size;

  if (version == IpVersion::v6 && payload.protocol != IpProtocol::udp) {
    status = decode_envelope(bytes, out, payload);
    if (status != DecodeStatus::ok) return status;
  }
  if (payload.protocol != IpProtocol::udp) return DecodeStatus::not_mrc;
  if (bytes.size() < out.bth_offset()) return DecodeStatus::truncated;
  if (lengths.outermost_end < out.bth_offset()) return DecodeStatus::bad_length;

  const uint8_t* udp = &bytes[out.udp_offset()];
  out.source_port = load16(udp);
  out.destination_port = load16(udp + 2);
  lengths.ip_end = out.udp_offset() + payload.size;
  lengths.udp_length = load16(udp + 4);
  return DecodeStatus::ok;
}

DecodeStatus decode_frame(std::span<const uint8_t> bytes, const ReceiveSettings& settings, Frame& out) {
  StatedLengths lengths;
  auto status = decode_encapsulation(bytes, out.encapsulation, lengths);
  if (status != DecodeStatus::ok) return status;
  if (settings.udp_port && settings.udp_port != out.encapsulation.destination_port)
    return DecodeStatus::not_mrc;

  // The DSCP alone tells a trimmed frame: a switch may re-mark one that is too short to cut.
  out.trim = settings.dscps.trim(out.encapsulation.outermost().dscp);
  status = out.trim == Trim::none ? decode_whole(bytes, lengths, out) : decode_trimmed(bytes, lengths, out);
  const bool is_unchecked = status == DecodeStatus::ok && out.packet.bth.encrypted && !settings.checks_tags;
  return is_unchecked ? DecodeStatus::bad_header_version : status;
}

}  // namespace mrc::wire
