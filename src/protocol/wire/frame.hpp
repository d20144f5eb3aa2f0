#pragma once

// Whole Ethernet frames, without the FCS, as values. They borrow their payload and segment list.

#include <cstdint>
#include <optional>
#include <span>

#include "protocol/wire/ethernet.hpp"
#include "protocol/wire/ip_header.hpp"
#include "protocol/wire/packet.hpp"
#include "protocol/wire/routing_header.hpp"
#include "protocol/wire/traffic_class.hpp"

namespace mrc::wire {

// The outer headers of SRv6. The destination is a uSID container.
struct Envelope {
  IpHeader ip;  // always IPv6
  std::optional<RoutingHeader> routing;

  uint32_t size() const { return kIpv6Size + (routing ? routing->size() : 0); }
};

// Everything before the BTH but lengths and checksums, so a sender can keep one for each path.
struct Encapsulation {
  EthernetHeader ethernet;
  std::optional<Envelope> envelope;
  IpHeader ip;
  uint16_t source_port = 0;
  uint16_t destination_port = kDefaultUdpPort;

  // The header that switches route by, mark and trim.
  const IpHeader& outermost() const { return envelope ? envelope->ip : ip; }
  bool congested() const { return outermost().ecn == Ecn::congested; }

  // What a SACK or NACK echoes.
  Entropy entropy() const {
    return make_entropy(ip.version() == IpVersion::v6 ? ip.flow_label : 0, source_port);
  }

  // Places an ECMP or structured EV. IPv4 carries only its low half.
  void set_entropy(Entropy entropy) {
    ip.flow_label = ip.version() == IpVersion::v6 ? entropy >> 16 : 0;
    source_port = static_cast<uint16_t>(entropy);
  }

  void set_traffic_class(TrafficClass traffic_class, const DscpMap& dscps) {
    ip.dscp = dscps.dscp(traffic_class);
    ip.ecn = ecn_of(traffic_class);
    if (!envelope) return;
    envelope->ip.dscp = ip.dscp;
    envelope->ip.ecn = ip.ecn;
  }

  uint32_t ip_offset() const { return ethernet.size() + (envelope ? envelope->size() : 0); }
  uint32_t udp_offset() const { return ip_offset() + ip_header_size(ip.version()); }
  uint32_t bth_offset() const { return udp_offset() + kUdpSize; }
};

struct Frame {
  Encapsulation encapsulation;
  Packet packet;
  std::span<const uint8_t> payload;  // payload_size(packet) bytes; empty in a trimmed frame
  Trim trim = Trim::none;
};

}  // namespace mrc::wire
