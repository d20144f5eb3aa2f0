#pragma once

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

  const NicConfig& nic_config() const { return nic_.config; }
  unsigned size() const { return static_cast<unsigned>(entries_.size()); }
  unsigned ev(Slot slot) const { return entries_[slot] >> 3; }
  EvState state(Slot slot) const { return static_cast<EvState>(entries_[slot] & 7); }
  uint16_t route(Slot slot) const { return profile_.route(ev(slot)); }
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

  bool is_usable(Slot slot, PortMask ready) const {
    return state(slot) == EvState::good && (ready & planes() & port_bit(plane(slot))) != 0;
  }

  // The next EV of the next ready plane, or kNoSlot if none is ready. These keep clear of `avoid` if they
  // can.
  Slot choose(PortMask ready, Slot avoid = kNoSlot);
  Slot choose_at_random(PortMask ready, Slot avoid);
  // For a packet that keeps being lost, which must try every plane in turn before its retries run out.
  Slot choose_after(PortMask ready, Slot last);

  // The steps of a choice.
  PortMask apart_from(Slot avoid, PortMask candidates) const {
    const PortMask others = avoid != kNoSlot ? candidates & ~port_bit(plane(avoid)) : candidates;
    return others != 0 ? others : candidates;
  }
  unsigned next_plane(PortMask candidates) const { return next_port(candidates, last_plane_); }
  Slot walk(unsigned plane, Slot avoid);

  // Passes over an EV at its next turn.
  void skip(Slot slot) {
    if (state(slot) == EvState::good) set(slot, EvState::skip);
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
  struct Lane {
    uint16_t first = 0;
    uint16_t count = 0;
    uint16_t target = 0;  // how many should be active
    uint16_t active = 0;
    uint16_t cursor = 0;
    uint16_t stride = 1;
    uint16_t until_shuffle = 0;
  };

  void draw(unsigned plane, unsigned target, unsigned spares);
  void set(Slot slot, EvState state) {
    entries_[slot] = static_cast<uint16_t>(ev(slot) << 3 | static_cast<unsigned>(state));
  }
  void shuffle(Lane& lane);
  void rebalance(unsigned plane);
  unsigned active_on(PortMask planes) const;

  const EvProfile& profile_;
  NicState& nic_;
  std::vector<uint16_t> entries_;  // an index into the profile, then three bits of state
  std::vector<Lane> lanes_;
  PortMask populated_ = 0;  // planes with an active EV
  PortMask suspected_ = 0;
  uint16_t floor_ = 1;
  uint8_t last_plane_ = 0;
};

}  // namespace mrc::engine
