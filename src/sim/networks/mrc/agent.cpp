#include "sim/networks/mrc/agent.hpp"

namespace mrc::sim {
namespace {

// A priority queue overflows only after it has filled its link, or on a burst of its own size. Half of
// either, within half a timeout, is taken for a warning.
uint32_t congesting_bytes(const World& world, const ProbeTiming& timing) {
  const fabric::PortSettings& port = world.links.settings(fabric::Tier::leaf, false);
  const double carried = port.rate / 8e6 * to_microseconds(timing.timeout / 2);
  return static_cast<uint32_t>(std::min<double>(carried, port.control_buffer) / 2);
}

}  // namespace

engine::EvProfile::Pointer ProfileCopies::of(const engine::EvProfile::Pointer& original, size_t number) {
  if (number == 0) return original;
  const std::lock_guard lock(mutex_);
  engine::EvProfile::Pointer& copy = copies_[{original.get(), number}];
  if (!copy) copy = std::make_shared<const engine::EvProfile>(*original);
  return copy;
}

Agent::Agent(World& world, const Paths& paths, ProfileCopies& copies, uint32_t nic, engine::Nic& engine)
    : probing_(*world.probing),
      nic_(nic),
      world_(world),
      paths_(paths),
      copies_(copies),
      engine_(engine),
      congesting_bytes_(congesting_bytes(world, probing_.timing())) {}

Route Agent::route_of(const mapper::Loop& loop) const {
  const mapper::Hops hops = hops_of(world_.topology, loop, 0);
  Route route = 0;
  for (uint32_t at = 0; at < hops.count; ++at) route |= Route{hops.ports[at].number} << at * kPortBits;
  return route;
}

void Agent::on_probe(Ticks now, uint32_t plane, uint32_t tag) {
  const ProbeTiming& timing = probing_.timing();
  const uint64_t number = last_round_ - static_cast<uint32_t>(last_round_ - tag);
  const Ticks taken = now - timing.sent(number);
  if (taken < timing.timeout) probing_.agent(number, nic_)->returned |= engine::port_bit(plane);
  if (taken > timing.timeout / 2) report_congestion(now, plane);
}

void Agent::on_priority_packet(Ticks now, uint32_t plane, uint32_t size) {
  if (now >= span_end_) {
    span_end_ = now + probing_.timing().timeout / 2;
    priority_bytes_ = {};
  }
  if ((priority_bytes_[plane] += size) >= congesting_bytes_) report_congestion(now, plane);
}

// To every round that is under way.
void Agent::report_congestion(Ticks now, uint32_t plane) {
  const ProbeTiming& timing = probing_.timing();
  for (auto number = (now - timing.lead) / timing.round - 1;
       number >= 0 && now - timing.sent(number) < timing.timeout; --number) {
    if (mapper::Round::Agent* own = probing_.agent(number, nic_)) own->congested |= engine::port_bit(plane);
  }
}

void Agent::adopt(Ticks now, uint32_t traffic, engine::QpConfig& config) {
  const auto [found, is_new] = peers_.try_emplace({config.peer, traffic});
  Peer& peer = found->second;
  if (is_new) {
    peer.profile = copies_.of(config.paths.profile, peers_.size() - 1);
    apply(now, config.peer, peer);
  }
  config.paths.profile = peer.profile;
}

void Agent::follow(Ticks now, uint64_t version) {
  version_ = version;
  for (auto& [key, peer] : peers_) apply(now, key.first, peer);
}

// None, unless some plane keeps an EV in any set that a QP may have drawn.
std::vector<bool> Agent::evs_to_deny(uint32_t peer, const engine::EvProfile& profile) const {
  const mapper::Denylist& denylist = probing_.denylist(version_);
  const scenario::MrcSettings& settings = world_.scenario.transport.mrc;
  const uint32_t planes = world_.topology.planes();
  const uint32_t drawn = settings.spraying ? std::max(settings.evs / planes, 1U) : 1;
  std::vector<bool> denied;
  bool leaves_a_way = false;
  for (uint32_t plane = 0; plane < planes; ++plane) {
    uint32_t count = 0;
    const unsigned end = profile.first_on(plane) + profile.count_on(plane);
    for (unsigned ev = profile.first_on(plane); ev < end && denylist.touches(plane); ++ev) {
      if (!paths_.is_blocked(nic_, peer, profile, ev, denylist)) continue;
      denied.resize(profile.size());
      denied[ev] = true;
      ++count;
    }
    leaves_a_way |= count < std::min(drawn, profile.count_on(plane));
  }
  return leaves_a_way ? denied : std::vector<bool>{};
}

void Agent::apply(Ticks now, uint32_t number, Peer& peer) {
  const std::vector<bool> before = std::exchange(peer.denied, evs_to_deny(number, *peer.profile));
  for (unsigned ev = 0; ev < std::max(before.size(), peer.denied.size()); ++ev) {
    const bool denied = !peer.denied.empty() && peer.denied[ev];
    if (denied != (!before.empty() && before[ev]))
      engine_.set_ev_denied(to_time(now), peer.profile, ev, denied);
  }
}

}  // namespace mrc::sim
