#pragma once

#include <vector>

#include "base/core/prefetch.hpp"
#include "fabric/mapper/loops.hpp"
#include "fabric/model/switch.hpp"
#include "protocol/engine/types.hpp"
#include "protocol/wire/frame.hpp"
#include "sim/core/pool.hpp"
#include "sim/networks/mrc/packet.hpp"
#include "sim/networks/mrc/paths.hpp"

namespace mrc::sim {

// What packets are made of. Most are the engine's headers and a size. Those that carry real bytes are
// encoded frames, which the lab's own code forwards, trims and marks, and which must fare exactly the same.
class Medium {
 public:
  // What one thread owns.
  struct ThreadState {
    Tally& tally;
    Pool<int>::Stock headers;
    Pool<int>::Stock frames;
    // Kept here because clearing them costs as much as using them.
    engine::Incoming incoming;
    engine::Outgoing outgoing;
  };

  Medium(World& world, const Paths& paths);

  uint32_t size_of(const wire::Packet& packet) const { return before_udp_ + wire::udp_size(packet); }

  [[gnu::always_inline]] Packet launch(Ticks now, uint32_t from, const engine::Outgoing& out,
                                       ThreadState& local) {
    Packet packet{.arrival = Arrival::at(now, 0),
                  .route = paths_.route(from, out),
                  .from = from,
                  .entropy = out.entropy,
                  .size = static_cast<uint16_t>(size_of(out.packet)),
                  .traffic_class = out.traffic_class};
    ++local.tally.packets.sent;
    local.tally.packets.bytes_sent += packet.size;
    if (any_bytes_ && (world_.options.real_bytes || is_tapped(from) || is_tapped(out.peer))) {
      packet.flags = Packet::kRealBytes;
      packet.slot = encode(now, from, out, local);
    } else {
      packet.slot = headers_.take(local.headers);
      headers_[packet.slot].packet = out.packet;
    }
    return packet;
  }

  Packet launch_probe(Ticks now, const mapper::Loop& loop, Route route, uint32_t plane, uint32_t tag,
                      ThreadState& local);
  // Returns its tag.
  uint32_t receive_probe(const Packet& packet, ThreadState& local);

  void prefetch(const Packet& packet) const {
    if (!packet.has(Packet::kRealBytes | Packet::kLoop)) mrc::prefetch(&headers_[packet.slot]);
  }

  // At the end of the last link, where the packet's Arrival has its plane for a port.
  void receive(const Packet& packet, uint32_t nic, engine::Incoming& in, ThreadState& local) {
    ++local.tally.packets.delivered;
    local.tally.packets.bytes_delivered += packet.size;
    in.port = static_cast<uint8_t>(packet.arrival.port());
    if (packet.has(Packet::kRealBytes)) [[unlikely]] {
      decode(packet, nic, in);
    } else {
      in.packet = headers_[packet.slot].packet;
      in.entropy = packet.entropy;
      in.peer = packet.from;
      in.congested = packet.has(Packet::kCongested);
      in.trim = trim_of(packet.traffic_class);
    }
    discard(packet, local);
  }

  [[gnu::always_inline]] void discard(const Packet& packet, ThreadState& local) {
    if (packet.has(Packet::kRealBytes | Packet::kLoop)) [[unlikely]] {
      if (packet.has(Packet::kRealBytes)) frames_.give(local.frames, packet.slot);
    } else {
      headers_.give(local.headers, packet.slot);
    }
  }

  // For a packet that moves to another process: the first discards it here, and the second gives it a slot
  // there.
  void pack(const Packet& packet, Serializer& serializer, ThreadState& local) {
    serialize_contents(packet, serializer);
    discard(packet, local);
  }
  void unpack(Packet& packet, Serializer& serializer, ThreadState& local) {
    if (packet.has(Packet::kRealBytes)) {
      packet.slot = frames_.take(local.frames);
    } else if (!packet.has(Packet::kLoop)) {
      packet.slot = headers_.take(local.headers);
    }
    serialize_contents(packet, serializer);
  }

  bool trim(Packet& packet, wire::Trim where, ThreadState& local);
  bool mark(Packet& packet, ThreadState& local);
  // For a packet of real bytes. Stops the program unless the switch takes the port that the route has.
  void forward(const Packet& packet, fabric::Switch& real_switch) const;

  static wire::Trim trim_of(wire::TrafficClass traffic_class) {
    if (traffic_class == wire::TrafficClass::trimmed) return wire::Trim::in_fabric;
    return traffic_class == wire::TrafficClass::trimmed_last_hop ? wire::Trim::last_hop : wire::Trim::none;
  }

 private:
  struct alignas(64) Headers {
    Headers() {}  // NOLINT(modernize-use-equals-default): leaves a new block's pages untouched
    union {
      wire::Packet packet;
    };
  };

  void serialize_contents(const Packet& packet, Serializer& serializer) {
    if (packet.has(Packet::kRealBytes)) {
      serializer.put_or_take(frames_[packet.slot]);
    } else if (!packet.has(Packet::kLoop)) {
      serializer.put_or_take(headers_[packet.slot].packet);
    }
  }

  bool is_tapped(uint32_t nic) const { return world_.options.tap && world_.options.tap->nic == nic; }
  uint32_t encode(Ticks now, uint32_t from, const engine::Outgoing& out,
                  ThreadState& local);                                                     // gives the slot
  uint32_t store(Ticks now, uint32_t from, const wire::Frame& frame, ThreadState& local);  // likewise
  wire::Frame arrived(const Packet& packet, uint32_t nic) const;
  void decode(const Packet& packet, uint32_t nic, engine::Incoming& in) const;

  World& world_;
  const Paths& paths_;
  uint32_t before_udp_;
  bool any_bytes_;
  Pool<Headers> headers_;
  Pool<std::vector<uint8_t>> frames_;
};

// The part of a fabric::PortHandler that every port has. `deliver` is called with the packet and its arrival.
template <class Deliver>
struct Egress {
  Medium& medium;
  Medium::ThreadState& local;
  Deliver on_link;

  static uint32_t size(const Packet& packet) { return packet.size; }
  static bool is_control(const Packet& packet) { return packet.traffic_class >= wire::TrafficClass::trimmed; }
  bool trim(Packet& packet, wire::Trim where) { return medium.trim(packet, where, local); }
  bool mark(Packet& packet) { return medium.mark(packet, local); }
  [[gnu::always_inline]] void deliver(const Packet& packet, Ticks arrival) { on_link(packet, arrival); }
  void drop(const Packet& packet, fabric::PortDrop reason) {
    local.tally.on_drop(packet.arrival.time(), packet.size, reason);
    medium.discard(packet, local);
  }
};

template <class Deliver>
Egress(Medium&, Medium::ThreadState&, Deliver) -> Egress<Deliver>;

using Port = fabric::Port<Packet, Ticks>;

}  // namespace mrc::sim
