#include "fabric/mapper/probe.hpp"

#include <algorithm>
#include <vector>

#include "fabric/model/address_plan.hpp"

namespace mrc::mapper {

// A hop names its switch, or else its port if that is one of a bundle.
Ipv6Bytes loop_address(const fabric::Topology& topology, const Loop& loop, uint32_t plane) {
  const Hops hops = hops_of(topology, loop, plane);
  std::array<wire::Usid, 6> usids{};
  for (uint32_t at = 0; at < hops.count; ++at) {
    const fabric::PortId port = hops.ports[at];
    const bool upward = port.number >= topology.downlinks(port.node.tier);
    const bool bundled = topology.bundle_above(upward ? port.node.tier : below(port.node.tier)) > 1;
    usids[at] = bundled ? adjacency_usid(port) : node_usid(topology, port.node);
  }
  usids[hops.count] = node_usid(topology, {fabric::Tier::nic, static_cast<uint8_t>(plane), loop.nic()});
  return wire::make_container(fabric::kUsidFormat, locator_block(topology),
                              std::span{usids}.first(hops.count + 1));
}

wire::Frame make_probe(const fabric::Topology& topology, const wire::DscpMap& dscps, const Loop& loop,
                       uint32_t plane, uint32_t tag) {
  constexpr uint32_t kDynamicPort = 0xc000;
  const auto in_plane = static_cast<uint8_t>(plane);
  wire::Frame frame{.packet = {.bth = {.opcode = wire::Opcode::endpoint_request,
                                       .dqp = wire::kEndpointQpn,
                                       .psn = wire::Psn{tag & 0xffff}},
                               .body = wire::EndpointRequest{.op = wire::EndpointOp::ev_probe}}};
  wire::Encapsulation& headers = frame.encapsulation;
  headers.ethernet = {
      .destination = fabric::mac_address({fabric::Tier::leaf, in_plane, topology.leaf_of(loop.nic())}),
      .source = fabric::mac_address({fabric::Tier::nic, in_plane, loop.nic()})};
  headers.ip.source = headers.ip.destination = nic_address(topology, loop.nic(), plane);
  headers.set_entropy(wire::make_entropy(tag >> 16, static_cast<uint16_t>(kDynamicPort | tag)));
  wire::IpHeader& outer = headers.envelope.emplace().ip;
  outer.source = headers.ip.source;
  outer.destination.bytes = loop_address(topology, loop, plane);
  outer.flow_label = headers.ip.flow_label;
  headers.set_traffic_class(wire::TrafficClass::control, dscps);
  return frame;
}

std::optional<uint32_t> tag_of(const wire::Frame& frame) {
  const wire::IpHeader& ip = frame.encapsulation.ip;
  if (frame.packet.bth.opcode != wire::Opcode::endpoint_request || ip.source != ip.destination)
    return std::nullopt;
  return ip.flow_label << 16 | (value(frame.packet.bth.psn) & 0xffff);
}

Duration round_time(const fabric::FabricConfig& config, double budget,
                    const fabric::FabricDefaults& defaults) {
  constexpr double kHeadroom = 1.01;
  double seconds = 0;
  for (const fabric::Tier lower : {fabric::Tier::nic, fabric::Tier::leaf, fabric::Tier::spine}) {
    if (config.topology.uplinks(lower) == 0) continue;
    const fabric::PortSettings port = port_settings(config, lower, above(lower), defaults);
    seconds = std::max(seconds, 8 * (kProbeSize + port.overhead) / (port.rate * budget));
  }
  return scaled(1s, seconds * kHeadroom) + 1ns;
}

}  // namespace mrc::mapper
