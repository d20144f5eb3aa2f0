#include "protocol/engine/paths/reverse_paths.hpp"

namespace mrc::engine {
namespace {

constexpr int kTimeoutInIntervals = 4;

}  // namespace

ReversePaths::ReversePaths(const QpConfig& qp, NicState& nic) : qp_(qp), nic_(nic) {
  for (unsigned plane = 0; plane < nic.config.ports; ++plane) {
    if (const std::optional<uint16_t> ev = nic.draw_ev(qp.paths.profile, qp.peer, plane)) confirm(*ev);
  }
}

unsigned ReversePaths::rotate(uint8_t& last, PortMask candidates) {
  return last = static_cast<uint8_t>(next_port(candidates, last));
}

std::optional<uint16_t> ReversePaths::choose(unsigned port, PortMask ready) {
  const PortMask possible = planes() & ready;
  const PortMask trusted = possible & trusted_;
  if (is_guessing()) {
    const bool mirrors = (possible & port_bit(port)) != 0 && mirror(port);
    return guess(mirrors ? port : rotate(last_answer_plane_, possible));
  }

  const PortMask candidates = trusted != 0 ? trusted : possible;
  const unsigned plane = (candidates & port_bit(port)) != 0 ? port : rotate(last_answer_plane_, candidates);
  if (trusted != 0 && !nic_.is_denied(qp_.paths.profile, qp_.peer, evs_[plane])) return evs_[plane];
  distrust(plane);
  return guess(plane);
}

// Where both ends list their SRv6 routes alike, this is the way that the last request came, backwards.
// Where they do not, it is as good as any.
std::optional<uint16_t> ReversePaths::mirror(unsigned plane) const {
  const std::optional<uint16_t> ev = qp_.profile().srv6_ev_with_port(last_arrival_);
  if (!ev || qp_.profile().plane(*ev) != plane || nic_.is_denied(qp_.paths.profile, qp_.peer, *ev))
    return std::nullopt;
  return ev;
}

std::optional<uint16_t> ReversePaths::guess(unsigned plane) {
  const std::optional<uint16_t> ev = mirror(plane);
  return ev ? ev : nic_.draw_ev(qp_.paths.profile, qp_.peer, plane);
}

bool ReversePaths::claim_probe(Time now) {
  if (probed_ev_) distrust(qp_.profile().plane(*probed_ev_));
  probed_ev_.reset();
  unconfirmed_ = 0;
  next_probe_ = now + interval();
  return true;
}

std::optional<uint16_t> ReversePaths::start_probe(Time now, PortMask ready) {
  probed_ev_ = guess(rotate(last_probe_plane_, planes() & ready));
  ++probe_id_;
  next_probe_ = now + kTimeoutInIntervals * interval();
  return probed_ev_;
}

void ReversePaths::on_answer(Time now, const wire::Sack& answer) {
  if (!probed_ev_ || static_cast<uint16_t>(answer.trigger_offset) != probe_id() ||
      !qp_.profile().is_echo(*probed_ev_, answer.entropy) || answer.mark == wire::Mark::always_skip) {
    return;
  }
  confirm(*probed_ev_);
  probed_ev_.reset();
  next_probe_ = std::max(now, next_probe_ - (kTimeoutInIntervals - 1) * interval());
}

}  // namespace mrc::engine
