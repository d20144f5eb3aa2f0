#include "protocol/wire/routing_header.hpp"

#include <algorithm>

#include "base/core/check.hpp"
#include "protocol/wire/bytes.hpp"

namespace mrc::wire {
namespace {

constexpr uint8_t kSegmentRoutingType = 4;
constexpr uint32_t kSizeUnit = 8;  // the length byte counts these, without the first

}  // namespace

Ipv6Bytes RoutingHeader::segment(uint32_t index) const {
  Ipv6Bytes address{};
  std::copy_n(segments.subspan(index * kSegmentSize, kSegmentSize).data(), kSegmentSize, address.data());
  return address;
}

uint8_t* encode_routing_header(const RoutingHeader& header, IpProtocol next, uint8_t* out) {
  MRC_CHECK(!header.segments.empty() && header.segments.size() % kSegmentSize == 0);
  MRC_CHECK(header.size() % kSizeUnit == 0 && header.size() <= 256 * kSizeUnit);
  out[0] = static_cast<uint8_t>(next);
  out[1] = static_cast<uint8_t>(header.size() / kSizeUnit - 1);
  out[2] = kSegmentRoutingType;
  out[kSegmentsLeftOffset] = header.segments_left;
  out[4] = static_cast<uint8_t>(header.segment_count() - 1);
  out[5] = header.flags;
  store16(out + 6, header.tag);
  out = std::copy(header.segments.begin(), header.segments.end(), out + kSegmentListOffset);
  return std::copy(header.tlvs.begin(), header.tlvs.end(), out);
}

DecodeStatus decode_routing_header(std::span<const uint8_t> bytes, RoutingHeader& header, IpProtocol& next) {
  if (bytes.size() < kSegmentListOffset) return DecodeStatus::truncated;
  const uint32_t size = (bytes[1] + 1) * kSizeUnit;
  const uint32_t segment_count = bytes[4] + 1;
  const uint32_t tlvs_at = kSegmentListOffset + segment_count * kSegmentSize;
  next = IpProtocol{bytes[0]};
  // Segments Left may equal the count: a reduced header leaves out the first segment of the path.
  if (bytes[2] != kSegmentRoutingType || tlvs_at > size || bytes[kSegmentsLeftOffset] > segment_count ||
      next == IpProtocol::routing)
    return DecodeStatus::bad_routing_header;
  if (bytes.size() < size) return DecodeStatus::truncated;
  header = {.segments = bytes.subspan(kSegmentListOffset, segment_count * kSegmentSize),
            .tlvs = bytes.subspan(tlvs_at, size - tlvs_at),
            .tag = load16(&bytes[6]),
            .segments_left = bytes[kSegmentsLeftOffset],
            .flags = bytes[5]};
  return DecodeStatus::ok;
}

}  // namespace mrc::wire
