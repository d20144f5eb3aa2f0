#include "protocol/wire/switching.hpp"

#include <algorithm>

#include "protocol/wire/frame_codec.hpp"

namespace mrc::wire {
namespace {

constexpr uint32_t kIpv6DestinationOffset = 24;

// The first IP header of a frame of any protocol.
struct Outermost {
  IpHeader header;
  IpPayload payload;
  std::span<uint8_t> bytes;  // from that header to the end of the frame
};

bool find_outermost(std::span<uint8_t> frame, Outermost& out) {
  EthernetHeader ethernet;
  IpVersion version{};
  if (decode_ethernet_header(frame, ethernet, version) != DecodeStatus::ok) return false;
  out.bytes = frame.subspan(ethernet.size());
  return decode_ip_header(out.bytes, version, out.header, out.payload) == DecodeStatus::ok;
}

}  // namespace

std::span<uint8_t> trim_frame(std::span<uint8_t> frame, const DscpMap& dscps, Trim where) {
  Encapsulation headers;
  StatedLengths lengths;
  if (decode_encapsulation(frame, headers, lengths) != DecodeStatus::ok) return {};
  const IpHeader& outermost = headers.outermost();
  if (!dscps.is_trimmable(outermost.dscp)) return {};

  const auto size =
      std::min<size_t>({frame.size(), lengths.outermost_end, headers.bth_offset() + kTrimmedPacketSize});
  uint8_t* ip = &frame[headers.ethernet.size()];
  set_dscp_and_ecn(ip, where == Trim::last_hop ? dscps.trimmed_last_hop : dscps.trimmed, outermost.ecn);
  set_payload_size(
      ip, static_cast<uint16_t>(size - headers.ethernet.size() - ip_header_size(outermost.version())));
  return frame.first(size);
}

bool mark_congestion(std::span<uint8_t> frame, const DscpMap& dscps) {
  Outermost ip;
  if (!find_outermost(frame, ip)) return false;
  if (ip.header.ecn == Ecn::not_capable || dscps.trim(ip.header.dscp) != Trim::none) return false;
  set_dscp_and_ecn(ip.bytes.data(), ip.header.dscp, Ecn::congested);
  return true;
}

UsidStep advance_destination(std::span<uint8_t> frame, UsidFormat format) {
  Outermost ip;
  if (!find_outermost(frame, ip) || ip.header.version() != IpVersion::v6) return UsidStep::malformed;
  const auto destination = ip.bytes.subspan<kIpv6DestinationOffset, kSegmentSize>();
  if (shift_usids(format, destination)) return UsidStep::shifted;
  if (ip.payload.protocol != IpProtocol::routing) return UsidStep::path_ended;

  const auto routing_bytes = ip.bytes.subspan(kIpv6Size);
  RoutingHeader routing;
  IpProtocol next{};
  if (decode_routing_header(routing_bytes, routing, next) != DecodeStatus::ok) return UsidStep::malformed;
  if (routing.segments_left == 0) return UsidStep::path_ended;
  routing_bytes[kSegmentsLeftOffset] = --routing.segments_left;
  const Ipv6Bytes container = routing.segment(routing.segments_left);
  std::copy(container.begin(), container.end(), destination.begin());
  return UsidStep::next_container;
}

}  // namespace mrc::wire
