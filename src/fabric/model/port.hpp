#pragma once

// An egress port and its link: two queues, ECN marking, trimming, serialisation and delay.

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <limits>
#include <utility>

#include "base/core/random.hpp"
#include "base/core/ring.hpp"
#include "base/core/time.hpp"
#include "fabric/model/link_condition.hpp"
#include "fabric/model/link_time.hpp"
#include "protocol/wire/traffic_class.hpp"

namespace mrc::fabric {

constexpr double kUnlimitedRate = std::numeric_limits<double>::infinity();

// Sizes are bytes of frames that wait, without the one being sent.
struct PortSettings {
  double rate = kUnlimitedRate;  // bits a second; nothing ever waits at an unlimited port
  Duration delay{};
  uint32_t overhead = 24;  // link time for each frame beyond its size: preamble, FCS and gap
  uint32_t buffer = 0;
  uint32_t control_buffer = 0;
  uint32_t ecn_min = 0;  // the chance of a mark rises from 0 here
  uint32_t ecn_max = 0;  // to 1 here
  bool ecn = true;
  bool ecn_on_last_hop = false;
  bool trimming = true;
  // For a real-time driver, which learns late of packets from outside: an idle port may start this far
  // in the past, and so makes up the rate. Each packet still takes the whole delay.
  Duration catch_up{};
};

enum class PortDrop : uint8_t { overflow, no_carrier, lost };

struct PortCounters {
  uint64_t packets = 0;  // put on the link, with those that it then lost
  uint64_t bytes = 0;
  uint32_t peak_queue = 0;  // of data, in bytes
  uint64_t marked = 0;
  uint64_t trimmed = 0;
  uint64_t overflowed = 0;
  uint64_t no_carrier = 0;
  uint64_t lost = 0;

  uint64_t dropped() const { return overflowed + no_carrier + lost; }
};

// What a port needs done to packets. Each packet ends in exactly one call of `deliver` or `drop`, and
// neither may call back into the same port. `deliver` comes as the first bit leaves, with the time at
// which the last will arrive; those times never decrease.
template <class Handler, class Packet, class Ticks>
concept PortHandler = requires(Handler& handler, Packet& packet, Ticks arrival) {
  { handler.size(packet) } -> std::convertible_to<uint32_t>;
  { handler.is_control(packet) } -> std::same_as<bool>;                  // trimmed packets too
  { handler.trim(packet, wire::Trim::last_hop) } -> std::same_as<bool>;  // false if it is not trimmable
  { handler.mark(packet) } -> std::same_as<bool>;                        // false if it is not ECN-capable
  handler.deliver(std::as_const(packet), arrival);
  handler.drop(std::as_const(packet), PortDrop::overflow);
};

// A packet's departure is settled only when the link is free for it, since control packets overtake. Every
// call first sends what was due by `now`, at the times it was due, so calling late changes no result.
// Packets are small values, such as handles.
template <class Packet, class Ticks = Duration>
class Port {
 public:
  // The settings are shared by many ports and must outlive them.
  Port(const PortSettings& settings, bool last_hop, uint64_t seed)
      : settings_(&settings), last_hop_(last_hop), random_(seed) {
    set_rate();
  }

  template <PortHandler<Packet, Ticks> Handler>
  [[gnu::always_inline]] void enqueue(Ticks now, const Packet& packet, Handler& handler) {
    drain(now, handler);
    if (!carrier_) [[unlikely]]
      return drop(packet, PortDrop::no_carrier, handler);
    if (free_at() <= now || link_.takes_no_time()) return send_now(now, packet, handler);
    if (handler.is_control(packet)) return enqueue_control(packet, handler);
    if (!data_.admit(packet, handler.size(packet), settings_->buffer)) [[unlikely]]
      return overflow(packet, handler);
    counters_.peak_queue = std::max(counters_.peak_queue, data_.bytes);
  }

  // The same for a sender that waits until the link has carrier and is free, and so never queues.
  template <PortHandler<Packet, Ticks> Handler>
  [[gnu::always_inline]] void send_now(Ticks now, const Packet& packet, Handler& handler) {
    link_.idle_until(now - in_ticks(settings_->catch_up));
    transmit(packet, now, handler);
  }

  template <PortHandler<Packet, Ticks> Handler>
  [[gnu::always_inline]] void drain(Ticks now, Handler& handler) {
    while (free_at() <= now && !empty()) {
      const bool is_data = control_.packets.empty();
      Packet& packet = (is_data ? data_ : control_).take(handler);
      if (is_data && is_congested() && handler.mark(packet)) ++counters_.marked;
      transmit(packet, free_at(), handler);
    }
  }

  // Losing the carrier empties the queues. Packets already on the link still arrive.
  template <PortHandler<Packet, Ticks> Handler>
  void set_condition(Ticks now, const LinkCondition& condition, Handler& handler) {
    drain(now, handler);
    condition_ = condition;
    carrier_ = condition.carrier;
    lossy_ = condition.drop_share > 0;
    set_rate();
    if (condition.carrier) return;
    for (Queue* queue : {&control_, &data_}) {
      while (!queue->packets.empty()) drop(queue->take(handler), PortDrop::no_carrier, handler);
    }
  }

  void prefetch_queues() const {
    data_.packets.prefetch(384);
    control_.packets.prefetch(1);
  }

  // When `drain` next has work, or Ticks::max().
  Ticks next_departure() const { return empty() ? Ticks::max() : free_at(); }
  // When the link has sent all that has left the queues.
  Ticks free_at() const { return link_.free_at(); }
  bool empty() const { return data_.packets.empty() && control_.packets.empty(); }
  uint32_t packets_waiting() const { return data_.packets.size() + control_.packets.size(); }
  uint32_t data_bytes() const { return data_.bytes; }
  uint32_t control_bytes() const { return control_.bytes; }
  const LinkCondition& condition() const { return condition_; }
  const PortCounters& counters() const { return counters_; }

 private:
  struct Queue {
    [[no_unique_address]] Ring<Packet> packets;
    uint32_t bytes = 0;

    bool admit(const Packet& packet, uint32_t size, uint32_t limit) {
      if (uint64_t{bytes} + size > limit) return false;
      bytes += size;
      packets.extend() = packet;
      return true;
    }

    // Valid until the next packet is admitted.
    template <class Handler>
    Packet& take(Handler& handler) {
      Packet& packet = packets.front();
      packets.pop_front();
      bytes -= handler.size(packet);
      return packet;
    }
  };

  static Ticks in_ticks(Duration span) { return std::chrono::duration_cast<Ticks>(span); }

  void set_rate() { link_.set_rate(settings_->rate * condition_.rate_factor); }

  // Judged as a packet leaves, by the queue behind it, so that the news is fresh.
  bool is_congested() {
    const PortSettings& settings = *settings_;
    if (data_.bytes <= settings.ecn_min || !settings.ecn || (last_hop_ && !settings.ecn_on_last_hop))
      return false;
    return data_.bytes >= settings.ecn_max ||
           random_.below(settings.ecn_max - settings.ecn_min) < data_.bytes - settings.ecn_min;
  }

  template <class Handler>
  void enqueue_control(const Packet& packet, Handler& handler) {
    if (!control_.admit(packet, handler.size(packet), settings_->control_buffer)) [[unlikely]]
      drop(packet, PortDrop::overflow, handler);
  }

  template <class Handler>
  [[gnu::noinline]] void overflow(Packet packet, Handler& handler) {
    if (!settings_->trimming ||
        !handler.trim(packet, last_hop_ ? wire::Trim::last_hop : wire::Trim::in_fabric))
      return drop(packet, PortDrop::overflow, handler);
    ++counters_.trimmed;
    enqueue_control(packet, handler);
  }

  template <class Handler>
  [[gnu::always_inline]] void transmit(const Packet& packet, Ticks not_before, Handler& handler) {
    const uint32_t size = handler.size(packet);
    link_.occupy(size + settings_->overhead);
    ++counters_.packets;
    counters_.bytes += size;
    if (lossy_ && random_.chance(condition_.drop_share)) [[unlikely]]
      return drop(packet, PortDrop::lost, handler);
    handler.deliver(packet, std::max(free_at(), not_before) + in_ticks(settings_->delay));
  }

  template <class Handler>
  [[gnu::noinline]] void drop(Packet packet, PortDrop reason, Handler& handler) {  // NOLINT(*-value-param)
    switch (reason) {
      case PortDrop::overflow: ++counters_.overflowed; break;
      case PortDrop::no_carrier: ++counters_.no_carrier; break;
      case PortDrop::lost: ++counters_.lost; break;
    }
    handler.drop(packet, reason);
  }

  // What every packet needs comes first, within two cache lines.
  const PortSettings* settings_;
  [[no_unique_address]] LinkTime<Ticks> link_;
  bool last_hop_;
  bool carrier_ = true;
  bool lossy_ = false;
  Queue data_;
  Queue control_;
  Random random_;
  PortCounters counters_;
  LinkCondition condition_;
};

}  // namespace mrc::fabric
