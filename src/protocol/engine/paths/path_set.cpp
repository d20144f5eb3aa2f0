#include "protocol/engine/paths/path_set.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace mrc::engine {
namespace {

constexpr unsigned kDefaultFloor = 16;
constexpr unsigned kLapsPerShuffle = 8;

static_assert(EvProfile::kMaxSize <= 1 << 13, "a slot has 13 bits for its EV");

// Stepping by such a stride visits all of `count` places before any twice.
unsigned coprime_stride(unsigned count, Random& random) {
  unsigned stride = 1 + random.below(count);
  while (std::gcd(stride, count) != 1) --stride;
  return stride;
}

}  // namespace

PathSet::PathSet(const QpConfig& qp, NicState& nic)
    : profile_(qp.profile()), nic_(nic), lanes_(nic.config.ports) {
  const unsigned planes = std::popcount(profile_.planes());
  const unsigned share = std::max(qp.paths.active / planes, 1U);
  const unsigned spares = std::min(qp.paths.spares / planes, PathConfig::kMaxEvs / planes - share);
  entries_.reserve(std::min(planes * (share + spares), profile_.size()));
  for (unsigned plane = 0; plane < lanes_.size(); ++plane) draw(plane, share, spares);
  const unsigned active = active_on(populated_);
  const auto floor = static_cast<uint16_t>(std::min({kDefaultFloor, active / planes, active / 4}));
  floor_ = std::max<uint16_t>(qp.paths.min_active.value_or(floor), 1);
  last_plane_ = static_cast<uint8_t>(nic.random.below(nic.config.ports));
  for (Slot slot = 0; slot < size(); ++slot) {
    if (nic.is_denied(qp.paths.profile, qp.peer, ev(slot))) deny(slot);
  }
}

void PathSet::draw(unsigned plane, unsigned target, unsigned spares) {
  const unsigned available = profile_.count_on(plane);
  Lane& lane = lanes_[plane];
  lane.first = static_cast<uint16_t>(size());
  if (available == 0) return;
  lane.count = static_cast<uint16_t>(std::min(target + spares, available));
  lane.active = lane.target = static_cast<uint16_t>(std::min(target, available));
  const unsigned stride = coprime_stride(available, nic_.random);
  for (unsigned drawn = 0, at = nic_.random.below(available); drawn < lane.count;
       ++drawn, at = (at + stride) % available) {
    entries_.push_back(static_cast<uint16_t>((profile_.first_on(plane) + at) << 3));
    set(size() - 1, drawn < lane.target ? EvState::good : EvState::spare);
  }
  populated_ |= port_bit(plane);
}

PathSet::Slot PathSet::find_ev(unsigned wanted) const {
  for (Slot slot = 0; slot < size(); ++slot) {
    if (ev(slot) == wanted) return slot;
  }
  return kNoSlot;
}

[[gnu::noinline]] PathSet::Slot PathSet::find_echo(wire::Entropy echo) const {
  Slot found = kNoSlot;
  for (Slot slot = 0; slot < size(); ++slot) {
    if (!profile_.is_echo(ev(slot), echo)) continue;
    if (found != kNoSlot) return kNoSlot;  // the same value on two planes: no telling which
    found = slot;
  }
  return found;
}

PathSet::Slot PathSet::choose(PortMask ready, Slot avoid) {
  const PortMask candidates = apart_from(avoid, planes() & ready);
  return candidates == 0 ? kNoSlot : walk(next_plane(candidates), avoid);
}

PathSet::Slot PathSet::choose_at_random(PortMask ready, Slot avoid) {
  const PortMask candidates = apart_from(avoid, planes() & ready);
  if (candidates == 0) return kNoSlot;
  const unsigned plane = next_plane(candidates);
  last_plane_ = static_cast<uint8_t>(plane);
  const Slot slot = first_on(plane) + nic_.random.below(lanes_[plane].target);
  return slot != avoid && state(slot) == EvState::good ? slot : walk(plane, avoid);
}

[[gnu::noinline]] PathSet::Slot PathSet::choose_after(PortMask ready, Slot last) {
  const PortMask candidates = planes() & ready;
  if (candidates == 0) return kNoSlot;
  last_plane_ = plane(last);
  return walk(next_plane(candidates), last);
}

PathSet::Slot PathSet::walk(unsigned plane, Slot avoid) {
  last_plane_ = static_cast<uint8_t>(plane);
  Lane& lane = lanes_[plane];
  if (lane.active == 1) avoid = kNoSlot;
  for (;;) {
    if (lane.until_shuffle-- == 0) shuffle(lane);
    const unsigned next = lane.cursor + lane.stride;
    lane.cursor = static_cast<uint16_t>(next < lane.count ? next : next - lane.count);
    const Slot slot = lane.first + lane.cursor;
    if (slot == avoid) continue;
    if (state(slot) == EvState::good) return slot;
    if (state(slot) == EvState::skip) set(slot, EvState::good);
  }
}

[[gnu::noinline]] void PathSet::shuffle(Lane& lane) {
  lane.stride = static_cast<uint16_t>(coprime_stride(lane.count, nic_.random));
  lane.until_shuffle = static_cast<uint16_t>(kLapsPerShuffle * lane.count - 1);
}

bool PathSet::retire(Slot slot) {
  if (!is_active(slot)) return false;
  const EvState before = state(slot);
  set(slot, EvState::assumed_bad);
  rebalance(plane(slot));
  if (active_on(populated_ & nic_.usable_ports() & (~suspected_ | port_bit(plane(slot)))) >= floor_)
    return true;
  set(slot, before);
  rebalance(plane(slot));
  skip(slot);
  return false;
}

void PathSet::restore(Slot slot) {
  set(slot, EvState::good);
  rebalance(plane(slot));
}

void PathSet::deny(Slot slot) {
  set(slot, EvState::denied);
  rebalance(plane(slot));
}

// The plane's first `target` healthy EVs are active, and the rest of them spare.
void PathSet::rebalance(unsigned plane) {
  Lane& lane = lanes_[plane];
  lane.active = 0;
  for (Slot slot = lane.first; slot < unsigned{lane.first} + lane.count; ++slot) {
    if (!is_active(slot) && state(slot) != EvState::spare) continue;
    if (lane.active == lane.target) {
      set(slot, EvState::spare);
      continue;
    }
    if (state(slot) == EvState::spare) set(slot, EvState::good);
    ++lane.active;
  }
  populated_ = lane.active != 0 ? populated_ | port_bit(plane) : populated_ & ~port_bit(plane);
}

void PathSet::set_suspected(unsigned plane, bool suspected) {
  suspected_ = suspected ? suspected_ | port_bit(plane) : suspected_ & ~port_bit(plane);
}

unsigned PathSet::active_on(PortMask planes) const {
  unsigned total = 0;
  for (; planes != 0; planes &= planes - 1) total += lanes_[std::countr_zero(planes)].active;
  return total;
}

}  // namespace mrc::engine
