#pragma once

// IPv4 and IPv6 headers as one value.

#include <cstdint>
#include <span>

#include "base/core/address.hpp"
#include "protocol/wire/packet_codec.hpp"
#include "protocol/wire/traffic_class.hpp"

namespace mrc::wire {

enum class IpProtocol : uint8_t { ipv4 = 4, udp = 17, ipv6 = 41, routing = 43 };

// The fields that a sender chooses. Both addresses have the same version.
struct IpHeader {
  IpAddress source;
  IpAddress destination;
  uint32_t flow_label = 0;      // IPv6 only, 20 bits
  uint16_t identification = 0;  // IPv4 only
  bool dont_fragment = true;    // IPv4 only
  uint8_t dscp = 0;
  Ecn ecn = Ecn::not_capable;
  uint8_t hop_limit = 64;

  IpVersion version() const { return destination.version; }
  bool operator==(const IpHeader&) const = default;
};

// What an IP header says about the bytes after it.
struct IpPayload {
  IpProtocol protocol{};
  uint16_t size = 0;
};

constexpr uint32_t kIpv4Size = 20;
constexpr uint32_t kIpv6Size = 40;

constexpr uint32_t ip_header_size(IpVersion version) {
  return version == IpVersion::v4 ? kIpv4Size : kIpv6Size;
}

// Writes ip_header_size(header.version()) bytes and returns their end.
uint8_t* encode_ip_header(const IpHeader& header, IpPayload payload, uint8_t* out);

// Refuses IPv4 options, fragments and wrong checksums. The payload's size is not compared with `bytes`.
DecodeStatus decode_ip_header(std::span<const uint8_t> bytes, IpVersion version, IpHeader& header,
                              IpPayload& payload);

// Changes to an encoded header. Each keeps an IPv4 checksum right.
void set_dscp_and_ecn(uint8_t* header, uint8_t dscp, Ecn ecn);
void set_payload_size(uint8_t* header, uint16_t size);

}  // namespace mrc::wire
