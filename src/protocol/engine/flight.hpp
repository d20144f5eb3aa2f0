#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/core/ring.hpp"
#include "protocol/engine/types.hpp"

namespace mrc::engine {

// The latest attempt at one packet, in six bytes: these records are most of a busy QP's memory.
class SentPacket {
 public:
  // Lost and expired packets wait to be resent. An expired one was given up by the retry timer.
  enum class State : uint8_t { in_flight, lost, expired, arrived };
  static constexpr unsigned kMaxResends = 31;

  SentPacket() = default;
  SentPacket(Time now, unsigned slot, unsigned resends)
      : tick_low_(static_cast<uint16_t>(tick(now))),
        tick_high_(static_cast<uint16_t>(tick(now) >> 16)),
        bits_(static_cast<uint16_t>(slot << 7 | std::min(resends, kMaxResends) << 2)) {}

  // Rounded down to 32 ns, and right for two minutes: longer than any packet waits.
  Time sent(Time now) const {
    const uint32_t age = static_cast<uint32_t>(tick(now)) - (uint32_t{tick_high_} << 16 | tick_low_);
    return Time{(tick(now) - age) << kTickShift};
  }
  unsigned slot() const { return bits_ >> 7; }  // in the QP's PathSet
  unsigned resends() const { return bits_ >> 2 & kMaxResends; }
  State state() const { return static_cast<State>(bits_ & 3); }
  bool in_flight() const { return state() == State::in_flight; }
  bool arrived() const { return state() == State::arrived; }
  bool waiting() const { return !in_flight() && !arrived(); }

 private:
  friend class Flight;
  static constexpr int kTickShift = 5;
  static int64_t tick(Time time) { return time.count() >> kTickShift; }
  void set(State state) { bits_ = static_cast<uint16_t>((bits_ & ~3) | static_cast<int>(state)); }

  uint16_t tick_low_ = 0;
  uint16_t tick_high_ = 0;
  uint16_t bits_ = 0;
};
static_assert(sizeof(SentPacket) == 6);

// Every packet from the peer's in-order point to the newest one sent.
class Flight {
 public:
  Seq base() const { return base_; }
  Seq end() const { return base_ + packets_.size(); }
  bool contains(Seq seq) const { return seq >= base_ && seq < end(); }
  const SentPacket& operator[](Seq seq) const { return packets_[static_cast<uint32_t>(seq - base_)]; }

  uint32_t in_flight() const { return packets_.size() - waiting_ - arrived_; }
  uint32_t waiting() const { return waiting_; }
  uint32_t arrived() const { return arrived_; }

  bool has_resent() const { return !resent_.empty(); }  // perhaps still in flight

  void add(Time now, unsigned slot) { packets_.push_back({now, slot, 0}); }

  void resend(Time now, Seq seq, unsigned slot) {
    at(seq) = {now, slot, at(seq).resends() + 1};
    --waiting_;
    resent_.push_back({seq, at(seq).resends()});
  }

  void give_up(Seq seq, SentPacket::State state) {
    at(seq).set(state);
    first_waiting_ = waiting_++ == 0 ? seq : std::min(first_waiting_, seq);
  }

  void mark_arrived(Seq seq) {
    if (at(seq).waiting()) --waiting_;
    at(seq).set(SentPacket::State::arrived);
    ++arrived_;
  }

  // The base packet must have arrived.
  void pop() {
    packets_.pop_front();
    --arrived_;
    ++base_;
  }

  // The searches below each resume where they last stopped.

  // There must be a waiting packet.
  Seq lowest_waiting() {
    first_waiting_ = std::max(first_waiting_, base_);
    while (!at(first_waiting_).waiting()) ++first_waiting_;
    return first_waiting_;
  }

  // Of the packets in flight for the first time.
  std::optional<Seq> oldest_original() {
    for (first_original_ = std::max(first_original_, base_); first_original_ < end(); ++first_original_) {
      if (at(first_original_).in_flight() && at(first_original_).resends() == 0) return first_original_;
    }
    return std::nullopt;
  }

  // Of the retransmissions in flight.
  std::optional<Seq> oldest_resent() {
    for (; !resent_.empty(); resent_.pop_front()) {
      const auto [seq, resends] = resent_.front();
      if (seq >= base_ && at(seq).in_flight() && at(seq).resends() == resends) return seq;
    }
    return std::nullopt;
  }

  // The flight must be empty.
  void release() {
    packets_.release();
    resent_.release();
  }
  void prefetch() const { packets_.prefetch(1536); }
  size_t heap_bytes() const { return packets_.heap_bytes() + resent_.heap_bytes(); }

 private:
  struct Attempt {
    Seq seq;
    unsigned resends;
  };

  SentPacket& at(Seq seq) { return packets_[static_cast<uint32_t>(seq - base_)]; }

  Ring<SentPacket> packets_;
  Ring<Attempt> resent_;  // in order of sending; outdated entries are skipped
  Seq base_ = 0;
  Seq first_waiting_ = 0;
  Seq first_original_ = 0;
  uint32_t waiting_ = 0;
  uint32_t arrived_ = 0;
};

}  // namespace mrc::engine
