#include "protocol/wire/ip_header.hpp"

#include <algorithm>

#include "protocol/wire/bytes.hpp"

namespace mrc::wire {
namespace {

using Version = Bits<31, 28>;

using V4HeaderWords = Bits<27, 24>;
using V4Dscp = Bits<23, 18>;
using V4Ecn = Bits<17, 16>;
using V4TotalSize = Bits<15, 0>;
using V4Identification = Bits<31, 16>;
using V4DontFragment = Bits<14>;
using V4Fragment = Bits<13, 0>;  // "more fragments" and the offset
using V4HopLimit = Bits<31, 24>;
using V4Protocol = Bits<23, 16>;

using V6Dscp = Bits<27, 22>;
using V6Ecn = Bits<21, 20>;
using V6FlowLabel = Bits<19, 0>;
using V6PayloadSize = Bits<31, 16>;
using V6Protocol = Bits<15, 8>;
using V6HopLimit = Bits<7, 0>;

bool is_ipv4(const uint8_t* header) { return Version::get<IpVersion>(load32(header)) == IpVersion::v4; }

// 0 for a header whose checksum is right.
uint16_t ipv4_checksum(const uint8_t* header) {
  uint64_t sum = 0;
  for (uint32_t at = 0; at < kIpv4Size; at += 4) sum += load32(header + at);
  while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
  return static_cast<uint16_t>(~sum);
}

void renew_ipv4_checksum(uint8_t* header) {
  store16(header + 10, 0);
  store16(header + 10, ipv4_checksum(header));
}

IpAddress read_address(const uint8_t* at, IpVersion version) {
  IpAddress address{.version = version};
  std::copy_n(at, version == IpVersion::v4 ? 4 : 16, address.bytes.data());
  return address;
}

void encode_ipv4(const IpHeader& header, IpPayload payload, uint8_t* out) {
  store32(out, Version::put(4) | V4HeaderWords::put(kIpv4Size / 4) | V4Dscp::put(header.dscp) |
                   V4Ecn::put(header.ecn) | V4TotalSize::put(kIpv4Size + payload.size));
  store32(out + 4, V4Identification::put(header.identification) | V4DontFragment::put(header.dont_fragment));
  store32(out + 8, V4HopLimit::put(header.hop_limit) | V4Protocol::put(payload.protocol));
  std::copy_n(header.source.bytes.data(), 4, out + 12);
  std::copy_n(header.destination.bytes.data(), 4, out + 16);
  renew_ipv4_checksum(out);
}

void encode_ipv6(const IpHeader& header, IpPayload payload, uint8_t* out) {
  store32(out, Version::put(6) | V6Dscp::put(header.dscp) | V6Ecn::put(header.ecn) |
                   V6FlowLabel::put(header.flow_label));
  store32(out + 4, V6PayloadSize::put(payload.size) | V6Protocol::put(payload.protocol) |
                       V6HopLimit::put(header.hop_limit));
  std::copy_n(header.source.bytes.data(), 16, out + 8);
  std::copy_n(header.destination.bytes.data(), 16, out + 24);
}

DecodeStatus decode_ipv4(const uint8_t* at, IpHeader& header, IpPayload& payload) {
  const uint32_t first = load32(at);
  const uint32_t second = load32(at + 4);
  const uint32_t third = load32(at + 8);
  if (V4HeaderWords::get(first) != kIpv4Size / 4 || V4TotalSize::get(first) < kIpv4Size ||
      V4Fragment::get(second) != 0 || ipv4_checksum(at) != 0)
    return DecodeStatus::bad_ip_header;
  header = {.source = read_address(at + 12, IpVersion::v4),
            .destination = read_address(at + 16, IpVersion::v4),
            .identification = V4Identification::get<uint16_t>(second),
            .dont_fragment = V4DontFragment::get<bool>(second),
            .dscp = V4Dscp::get<uint8_t>(first),
            .ecn = V4Ecn::get<Ecn>(first),
            .hop_limit = V4HopLimit::get<uint8_t>(third)};
  payload = {V4Protocol::get<IpProtocol>(third), static_cast<uint16_t>(V4TotalSize::get(first) - kIpv4Size)};
  return DecodeStatus::ok;
}

DecodeStatus decode_ipv6(const uint8_t* at, IpHeader& header, IpPayload& payload) {
  const uint32_t first = load32(at);
  const uint32_t second = load32(at + 4);
  header = {.source = read_address(at + 8, IpVersion::v6),
            .destination = read_address(at + 24, IpVersion::v6),
            .flow_label = V6FlowLabel::get(first),
            .dscp = V6Dscp::get<uint8_t>(first),
            .ecn = V6Ecn::get<Ecn>(first),
            .hop_limit = V6HopLimit::get<uint8_t>(second)};
  payload = {V6Protocol::get<IpProtocol>(second), V6PayloadSize::get<uint16_t>(second)};
  return DecodeStatus::ok;
}

template <class Dscp, class EcnBits>
void replace_class(uint8_t* header, uint8_t dscp, Ecn ecn) {
  const uint32_t others = load32(header) & ~(Dscp::put(~0U) | EcnBits::put(~0U));
  store32(header, others | Dscp::put(dscp) | EcnBits::put(ecn));
}

}  // namespace

uint8_t* encode_ip_header(const IpHeader& header, IpPayload payload, uint8_t* out) {
  if (header.version() == IpVersion::v4)
    encode_ipv4(header, payload, out);
  else
    encode_ipv6(header, payload, out);
  return out + ip_header_size(header.version());
}

DecodeStatus decode_ip_header(std::span<const uint8_t> bytes, IpVersion version, IpHeader& header,
                              IpPayload& payload) {
  if (bytes.size() < ip_header_size(version)) return DecodeStatus::truncated;
  if (Version::get<IpVersion>(load32(bytes.data())) != version) return DecodeStatus::bad_ip_header;
  return version == IpVersion::v4 ? decode_ipv4(bytes.data(), header, payload)
                                  : decode_ipv6(bytes.data(), header, payload);
}

void set_dscp_and_ecn(uint8_t* header, uint8_t dscp, Ecn ecn) {
  if (!is_ipv4(header)) return replace_class<V6Dscp, V6Ecn>(header, dscp, ecn);
  replace_class<V4Dscp, V4Ecn>(header, dscp, ecn);
  renew_ipv4_checksum(header);
}

void set_payload_size(uint8_t* header, uint16_t size) {
  if (!is_ipv4(header)) return store16(header + 4, size);
  store16(header + 2, static_cast<uint16_t>(kIpv4Size + size));
  renew_ipv4_checksum(header);
}

}  // namespace mrc::wire
