#pragma once

// The segment routing header (SRH, RFC 8754).

#include <cstdint>
#include <span>

#include "protocol/wire/ip_header.hpp"

namespace mrc::wire {

constexpr uint32_t kSegmentSize = 16;
constexpr uint32_t kSegmentsLeftOffset = 3;
constexpr uint32_t kSegmentListOffset = 8;

// An EV gives one segment: a further container (segments_left 1) or a copy of the first (0).
// Other senders may use more, and TLVs. The spans borrow their bytes.
struct RoutingHeader {
  std::span<const uint8_t> segments;  // at least one address, the last of the path first
  std::span<const uint8_t> tlvs;      // a multiple of 8 bytes
  uint16_t tag = 0;
  uint8_t segments_left = 0;
  uint8_t flags = 0;

  uint32_t segment_count() const { return static_cast<uint32_t>(segments.size()) / kSegmentSize; }
  Ipv6Bytes segment(uint32_t index) const;
  uint32_t size() const { return kSegmentListOffset + static_cast<uint32_t>(segments.size() + tlvs.size()); }
};

// Writes header.size() bytes and returns their end.
uint8_t* encode_routing_header(const RoutingHeader& header, IpProtocol next, uint8_t* out);

// `header` points into `bytes` afterwards.
DecodeStatus decode_routing_header(std::span<const uint8_t> bytes, RoutingHeader& header, IpProtocol& next);

}  // namespace mrc::wire
