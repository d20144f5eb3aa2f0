#include "sim/networks/mrc/medium.hpp"

#include "base/core/check.hpp"
#include "fabric/mapper/probe.hpp"
#include "fabric/model/address_plan.hpp"
#include "protocol/wire/frame_codec.hpp"
#include "protocol/wire/switching.hpp"

namespace mrc::sim {
namespace {

uint32_t size_before_udp(const fabric::FabricConfig& config) {
  const uint32_t routing_header = config.routing_header ? wire::kSegmentListOffset + wire::kSegmentSize : 0;
  const uint32_t envelope =
      config.forwarding == fabric::Forwarding::srv6 ? wire::kIpv6Size + routing_header : 0;
  return wire::EthernetHeader{}.size() + envelope + wire::kIpv6Size;
}

}  // namespace

Medium::Medium(World& world, const Paths& paths)
    : world_(world),
      paths_(paths),
      before_udp_(size_before_udp(world.scenario.fabric)),
      any_bytes_(world.options.real_bytes || world.options.tap) {}

bool Medium::trim(Packet& packet, wire::Trim where, ThreadState& local) {
  using enum wire::TrafficClass;
  const bool can = packet.traffic_class == trimmable || packet.traffic_class == trimmable_retransmit;
  const auto size = static_cast<uint16_t>(before_udp_ + wire::kUdpSize + wire::kTrimmedPacketSize);
  if (packet.has(Packet::kRealBytes)) {
    std::vector<uint8_t>& frame = frames_[packet.slot];
    MRC_CHECK(trim_frame(frame, world_.scenario.fabric.dscps, where).size() == (can ? size : 0));
    if (can) frame.resize(size);
  }
  if (!can) return false;
  ++local.tally.packets.trimmed;
  local.tally.packets.bytes_trimmed += packet.size - size;
  local.tally.series.count(packet.arrival.time(), Recorder::Count::trimmed);
  packet.size = size;
  packet.traffic_class = where == wire::Trim::last_hop ? trimmed_last_hop : trimmed;
  return true;
}

// Only the data queue marks, and all that it holds is ECN-capable.
bool Medium::mark(Packet& packet, ThreadState& local) {
  if (packet.has(Packet::kRealBytes))
    MRC_CHECK(mark_congestion(frames_[packet.slot], world_.scenario.fabric.dscps));
  ++local.tally.packets.marked;
  local.tally.series.count(packet.arrival.time(), Recorder::Count::marked);
  packet.flags |= Packet::kCongested;
  return true;
}

void Medium::forward(const Packet& packet, fabric::Switch& real_switch) const {
  const fabric::Verdict verdict = real_switch.forward(frames_[packet.slot]);
  MRC_CHECK(verdict.forwarded() && verdict.port == packet.lane());
}

uint32_t Medium::encode(Ticks now, uint32_t from, const engine::Outgoing& out, ThreadState& local) {
  using fabric::Tier;
  const fabric::FabricConfig& config = world_.scenario.fabric;
  wire::Frame frame{.packet = out.packet};
  wire::Encapsulation& headers = frame.encapsulation;
  headers.ethernet = {
      .destination = fabric::mac_address({Tier::leaf, out.port, world_.topology.leaf_of(from)}),
      .source = fabric::mac_address({Tier::nic, out.port, from})};
  headers.ip.source = nic_address(world_.topology, from, out.port);
  headers.ip.destination = nic_address(world_.topology, out.peer, out.port);
  headers.set_entropy(out.entropy);
  if (config.forwarding == fabric::Forwarding::srv6) {
    const uint32_t traffic = out.qpn == wire::kEndpointQpn ? 0 : world_.traffic_of(world_.flow_of(out.qpn));
    wire::IpHeader& outer = headers.envelope.emplace().ip;
    outer.source = headers.ip.source;
    outer.destination.bytes = paths_.outer_destination(from, out, traffic);
    outer.flow_label = headers.ip.flow_label;
    if (config.routing_header)
      headers.envelope->routing = wire::RoutingHeader{.segments = outer.destination.bytes};
  }
  headers.set_traffic_class(out.traffic_class, config.dscps);
  MRC_CHECK(wire::frame_size(frame) == size_of(out.packet));
  return store(now, from, frame, local);
}

uint32_t Medium::store(Ticks now, uint32_t from, const wire::Frame& frame, ThreadState& local) {
  const uint32_t slot = frames_.take(local.frames);
  std::vector<uint8_t>& bytes = frames_[slot];
  bytes.resize(wire::frame_size(frame));
  MRC_CHECK(wire::encode_frame(frame, bytes) == bytes.size());
  if (is_tapped(from)) world_.capture(now, bytes);
  return slot;
}

wire::Frame Medium::arrived(const Packet& packet, uint32_t nic) const {
  const std::vector<uint8_t>& bytes = frames_[packet.slot];
  if (is_tapped(nic)) world_.capture(packet.arrival.time(), bytes);
  wire::Frame frame;
  MRC_CHECK(decode_frame(bytes, {.dscps = world_.scenario.fabric.dscps}, frame) == wire::DecodeStatus::ok);
  return frame;
}

Packet Medium::launch_probe(Ticks now, const mapper::Loop& loop, Route route, uint32_t plane, uint32_t tag,
                            ThreadState& local) {
  Packet packet{.arrival = Arrival::at(now, 0),
                .route = route,
                .from = loop.nic(),
                .entropy = tag,
                .size = mapper::kProbeSize,
                .traffic_class = wire::TrafficClass::control,
                .flags = Packet::kLoop};
  ++local.tally.packets.sent;
  local.tally.packets.bytes_sent += packet.size;
  if (any_bytes_ && (world_.options.real_bytes || is_tapped(loop.nic()))) {
    const wire::Frame frame = make_probe(world_.topology, world_.scenario.fabric.dscps, loop, plane, tag);
    MRC_CHECK(wire::frame_size(frame) == packet.size);
    packet.flags |= Packet::kRealBytes;
    packet.slot = store(now, loop.nic(), frame, local);
  }
  return packet;
}

uint32_t Medium::receive_probe(const Packet& packet, ThreadState& local) {
  ++local.tally.packets.delivered;
  local.tally.packets.bytes_delivered += packet.size;
  if (packet.has(Packet::kRealBytes))
    MRC_CHECK(mapper::tag_of(arrived(packet, packet.from)) == packet.entropy);
  discard(packet, local);
  return packet.entropy;
}

void Medium::decode(const Packet& packet, uint32_t nic, engine::Incoming& in) const {
  const wire::Frame frame = arrived(packet, nic);
  const wire::Encapsulation& headers = frame.encapsulation;
  const std::optional<fabric::Node> sender = fabric::nic_at(headers.ip.source);
  MRC_CHECK(sender && headers.ip.destination == nic_address(world_.topology, nic, in.port));
  in.packet = frame.packet;
  in.entropy = headers.entropy();
  in.peer = sender->index;
  in.congested = headers.congested();
  in.trim = frame.trim;
}

}  // namespace mrc::sim
