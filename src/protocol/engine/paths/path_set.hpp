#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "protocol/engine/nic_state.hpp"

namespace mrc::engine {

// The EVs that a QP has drawn from its profile, their states, and the order in which it uses them.
// A slot is an EV's position in this set. Each plane has a run of slots: first those meant to be
// active, then its spares.
class PathSet {
 public:
  using Slot = unsigned;
  static constexpr Slot kNoSlot = 0xffff;

  PathSet(const QpConfig& qp, NicState& nic);

  unsigned size() const { return static_cast<unsigned>(entries_.size()); }
  unsigned ev(Slot slot) const { return entries_[slot] >> 3; }
  EvState state(Slot slot) const {
    using enum EvState;
    static constexpr std::array kStates{good, skip, assumed_bad, denied, spare, good, skip, skip};
    return kStates[code(slot)];
  }
  uint8_t plane(Slot slot) const { return profile_.plane(ev(slot)); }
  Slot first_on(unsigned plane) const { return lanes_[plane].first; }
  unsigned count_on(unsigned plane) const { return lanes_[plane].count; }
  bool is_active(Slot slot) const { return state(slot) == EvState::good || state(slot) == EvState::skip; }

  // These search, so they are for rare events.
  Slot find_ev(unsigned wanted) const;
  Slot find_echo(wire::Entropy echo) const;

  // The planes that data may take. Suspected ones count only when nothing else is left.
  PortMask planes() const {
    const PortMask alive = populated_ & nic_.usable_ports();
    return (alive & ~suspected_) != 0 ? alive & ~suspected_ : alive;
  }

  // The next EV for data, or kNoSlot if it should wait for a port. Keeps clear of `avoid` if it can.
  Slot choose(PortMask ready, Slot avoid = kNoSlot);
  // The same for a probe, which must try every plane whatever its load.
  Slot choose_any(PortMask ready);
  // For a packet that keeps being lost, which must try every plane in turn before its retries run out.
  Slot choose_after(PortMask ready, Slot last);

  void on_sent(unsigned plane) {
    Lane& lane = lanes_[plane];
    if (++lane.in_flight >= lane.limit) full_ |= port_bit(plane);
    ++in_flight_;
  }
  // `promptly`: the packet arrived, and not long after those that took other planes.
  void on_settled(unsigned plane, bool promptly) {
    Lane& lane = lanes_[plane];
    const int limit = promptly ? lane.limit + 1 : std::min<int>(lane.limit, 2 * lane.in_flight) - 2;
    lane.limit = static_cast<uint16_t>(std::clamp(limit, 1, 0xffff));
    full_ = --lane.in_flight >= lane.limit ? full_ | port_bit(plane) : full_ & ~port_bit(plane);
    --in_flight_;
  }

  // Rests an EV for one turn, or for three if it is `severe` or its last packet met congestion too.
  void skip(Slot slot, bool severe = false);
  // Whether a packet has arrived on it since its last rest.
  bool is_untroubled(Slot slot) const { return code(slot) == static_cast<unsigned>(EvState::good); }
  void on_uncongested(Slot slot) {
    if (code(slot) == kJustRested) set(slot, EvState::good);
  }
  // Marks an active EV as bad and calls up a spare. At the floor it only skips it, and returns false.
  bool retire(Slot slot);
  void restore(Slot slot);
  void deny(Slot slot);

  bool is_suspected(unsigned plane) const { return (suspected_ & port_bit(plane)) != 0; }
  void set_suspected(unsigned plane, bool suspected);
  bool can_do_without(unsigned plane) const { return active_on(planes() & ~port_bit(plane)) >= floor_; }

  void prefetch() const {
    mrc::prefetch(entries_.data(), entries_.size() * sizeof(uint16_t));
    mrc::prefetch(lanes_.data(), lanes_.size() * sizeof(Lane));
  }
  size_t heap_bytes() const {
    return entries_.capacity() * sizeof(uint16_t) + lanes_.capacity() * sizeof(Lane);
  }

 private:
  // A slot's state is an EvState or one of these.
  static constexpr unsigned kJustRested = 5;
  static constexpr unsigned kSkipTwice = 6;
  static constexpr unsigned kSkipThrice = 7;

  struct Lane {
    uint16_t first = 0;
    uint16_t count = 0;
    uint16_t target = 0;  // how many should be active
    uint16_t active = 0;
    uint16_t cursor = 0;
    uint16_t stride = 1;
    uint16_t until_shuffle = 0;
    uint16_t in_flight = 0;
    uint16_t limit = 0xffff;  // on in_flight, unless most planes are at theirs
  };

  void draw(unsigned plane, unsigned target, unsigned spares);
  unsigned code(Slot slot) const { return entries_[slot] & 7; }
  void set_code(Slot slot, unsigned code) { entries_[slot] = static_cast<uint16_t>(ev(slot) << 3 | code); }
  void set(Slot slot, EvState state) { set_code(slot, static_cast<unsigned>(state)); }
  void count_down(Slot slot);
  unsigned next_plane(PortMask candidates) const { return next_port(candidates, last_plane_); }
  Slot walk(unsigned plane, Slot avoid);
  void shuffle(Lane& lane);
  void rebalance(unsigned plane);
  unsigned active_on(PortMask planes) const;

  const EvProfile& profile_;
  NicState& nic_;
  std::vector<uint16_t> entries_;  // an index into the profile, then three bits of state
  std::vector<Lane> lanes_;
  PortMask populated_ = 0;  // planes with an active EV
  PortMask suspected_ = 0;
  PortMask full_ = 0;
  uint32_t in_flight_ = 0;
  uint16_t floor_ = 1;
  uint8_t last_plane_ = 0;
};

}  // namespace mrc::engine
