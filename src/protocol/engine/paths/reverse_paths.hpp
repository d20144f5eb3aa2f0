#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "protocol/engine/nic_state.hpp"

namespace mrc::engine {

// A reliability probe to the QP's peer, not yet given its EV.
inline void make_probe(Time now, const QpConfig& qp, uint16_t id, Outgoing& out) {
  out.packet.bth = qp.bth(wire::Opcode::probe);
  out.packet.body = wire::Probe{
      .id = id,
      .sender_id = static_cast<uint16_t>(qp.qpn),
      .receiver_id = static_cast<uint16_t>(qp.peer_qpn),
      .timestamp = {.ticks = qp.timestamps ? wire_timestamp(now) : uint16_t{0}, .present = qp.timestamps}};
  out.traffic_class = wire::TrafficClass::no_trim;
}

// The EVs on which a QP answers, one for each plane. SACKs for the QP's own data keep them fresh.
// A QP that only receives sends a probe now and then instead.
class ReversePaths {
 public:
  // Keeps these probes' ids apart from the requester's.
  static constexpr uint16_t kProbeIdFlag = 0x8000;

  ReversePaths(const QpConfig& qp, NicState& nic);

  // Returns whether a probe has become due. `repeat`: a duplicate or a probe, as lost answers cause.
  bool on_request(Time now, const Incoming& in, bool repeat) {
    last_arrival_ = static_cast<uint16_t>(in.entropy);
    repeats_ = repeat ? static_cast<uint8_t>(repeats_ < 255 ? repeats_ + 1 : 254) : 0;
    unconfirmed_ += repeat ? kRequestsPerProbe / 2 : 1;
    return unconfirmed_ >= kRequestsPerProbe && now >= next_probe_ && claim_probe(now);
  }

  void confirm(unsigned ev) {
    const unsigned plane = qp_.profile().plane(ev);
    evs_[plane] = static_cast<uint16_t>(ev);
    trusted_ |= port_bit(plane);
    unconfirmed_ = 0;
  }
  void distrust(unsigned plane) { trusted_ &= ~port_bit(plane); }

  PortMask planes() const { return qp_.profile().planes() & nic_.usable_ports(); }

  // The ports for which an answer to something that came in on `port` should wait. A dead plane's port
  // carries no data, so it is always ready, and would get every answer that found the live ones busy.
  PortMask best_planes(unsigned port) const {
    const PortMask trusted = planes() & trusted_;
    if ((trusted == 0 || is_guessing()) && (planes() & port_bit(port)) != 0) return port_bit(port);
    return trusted != 0 ? trusted : planes();
  }

  // For the answer to something that came in on `port`. `ready` must include one of planes().
  std::optional<uint16_t> choose(unsigned port, PortMask ready);

  std::optional<uint16_t> start_probe(Time now, PortMask ready);
  uint16_t probe_id() const { return probe_id_ | kProbeIdFlag; }
  void on_answer(Time now, const wire::Sack& answer);

 private:
  static constexpr uint32_t kRequestsPerProbe = 32;

  Duration interval() const { return qp_.congestion.base_rtt + nic_.config.jitter; }
  // A peer that keeps repeating itself does not hear us, whatever we believe of our paths.
  bool is_guessing() const { return repeats_ >= 2 && repeats_ % 2 == 0; }
  bool claim_probe(Time now);
  std::optional<uint16_t> mirror(unsigned plane) const;
  std::optional<uint16_t> guess(unsigned plane);
  static unsigned rotate(uint8_t& last, PortMask candidates);

  const QpConfig& qp_;
  NicState& nic_;
  Time next_probe_{};
  std::array<uint16_t, kMaxPlanes> evs_{};
  PortMask trusted_ = 0;
  uint32_t unconfirmed_ = 0;  // requests since the last confirmation or probe
  std::optional<uint16_t> probed_ev_;
  uint16_t probe_id_ = 0;
  uint16_t last_arrival_ = 0;  // its source port
  uint8_t repeats_ = 0;        // in a row
  uint8_t last_answer_plane_ = 0;
  uint8_t last_probe_plane_ = 0;
};

}  // namespace mrc::engine
