#pragma once

// Frames as a NIC would send them into a fabric.

#include <optional>
#include <vector>

#include "fabric/model/address_plan.hpp"
#include "protocol/wire/frame_codec.hpp"

namespace mrc::fabric::test {

using Bytes = std::vector<uint8_t>;

struct Sending {
  uint32_t from = 0;
  uint32_t to = 0;
  uint8_t plane = 0;
  std::optional<Ipv6Bytes> path;     // none: plain IPv6
  std::optional<Ipv6Bytes> segment;  // the routing header's entry
  uint8_t segments_left = 0;
  wire::Entropy entropy = 0x1234c001;
  uint8_t hop_limit = 64;
  wire::TrafficClass traffic_class = wire::TrafficClass::trimmable;
  uint16_t payload_size = 256;
};

inline Bytes make_frame(const Topology& topology, const Sending& sending) {
  wire::Encapsulation headers{
      .ethernet = {.destination = mac_address({Tier::leaf, sending.plane, topology.leaf_of(sending.from)}),
                   .source = mac_address({Tier::nic, sending.plane, sending.from})},
      .ip = {.source = nic_address(topology, sending.from, sending.plane),
             .destination = nic_address(topology, sending.to, sending.plane),
             .hop_limit = sending.hop_limit}};
  if (sending.path) {
    headers.envelope = {headers.ip};
    headers.envelope->ip.destination = {*sending.path};
    if (sending.segment)
      headers.envelope->routing = {.segments = *sending.segment, .segments_left = sending.segments_left};
  }
  headers.set_entropy(sending.entropy);
  headers.set_traffic_class(sending.traffic_class, {});

  Bytes payload(sending.payload_size);
  for (size_t at = 0; at < payload.size(); ++at) payload[at] = static_cast<uint8_t>(at * 7 + 1);
  const wire::Frame frame{
      headers,
      {{.opcode = wire::Opcode::write_only, .has_tseth = true, .dqp = 17},
       wire::Write{.message_size = sending.payload_size, .payload_size = sending.payload_size}},
      payload};
  Bytes bytes(wire::frame_size(frame));
  wire::encode_frame(frame, bytes);
  return bytes;
}

inline Ipv6Bytes container(const Topology& topology, const std::vector<wire::Usid>& usids) {
  return wire::make_container(kUsidFormat, locator_block(topology), usids);
}

}  // namespace mrc::fabric::test
