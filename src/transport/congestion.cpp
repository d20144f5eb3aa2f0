#include "transport/congestion.hpp"

#include <algorithm>

namespace mrc::transport {
namespace {

constexpr int kMaxGapInRtts = 1024;
constexpr int kSlackInJitters = 2;

uint32_t full_packet(const QpConfig& qp) { return nominal_size(qp.mtu + wire::kMaxWriteOverhead); }

std::unique_ptr<Capacity> make_capacity(Time now, const QpConfig& qp, const NicConfig& nic) {
  if (qp.congestion.line_rate > 0) return nullptr;
  const uint32_t floor = (4 + 2 * nic.ports) * full_packet(qp);
  return std::make_unique<Capacity>(now, qp.congestion.base_rtt, kSlackInJitters * nic.jitter, floor);
}

}  // namespace

Congestion::Congestion(Time now, const QpConfig& qp, const NicConfig& nic)
    : qp_(qp), capacity_(make_capacity(now, qp, nic)), nscc_(now, parameters()) {}

NsccParameters Congestion::parameters() const {
  const CongestionConfig& config = qp_.congestion;
  NsccParameters result;
  if (capacity_) {
    const double window = std::min<double>(capacity_->window(), config.max_window);
    const double rate = window / 1.5 * 8 / to_seconds(capacity_->rtt());
    result = NsccParameters::derive(rate, capacity_->rtt(), full_packet(qp_), config.trimming);
    // These gains shrink with the measured rate, which would keep a slow start slow.
    result.fast_increase = std::clamp(result.fast_increase, 0.25F, 1.0F);
  } else if (config.parameters) {
    result = *config.parameters;
    result.mtu = full_packet(qp_);
  } else {
    result = NsccParameters::derive(config.line_rate, config.base_rtt, full_packet(qp_), config.trimming);
  }
  result.max_window = std::min(result.max_window, static_cast<float>(config.max_window));
  return result;
}

bool Congestion::on_sack(Time now, const wire::Sack& sack, std::optional<Duration> rtt) {
  const int32_t units = wire::distance24(received_units_, sack.received_units);
  Feedback feedback{.rtt = rtt,
                    .marked = sack.mark == wire::Mark::skip_once,
                    .penalty = sack.penalty,
                    .restore = sack.restore_window};
  if (units > 0) {
    received_units_ = sack.received_units;
    feedback.delivered = static_cast<uint32_t>(units) * 256;
    // The bound only stops a lying peer from overflowing the count.
    in_flight_ =
        static_cast<int32_t>(std::max<int64_t>(int64_t{in_flight_} - feedback.delivered, -(1 << 30)));
  }
  if (capacity_) {
    capacity_->on_delivered(feedback.delivered);
    if (feedback.penalty > 0) capacity_->on_congestion(feedback.delivered);
    if (feedback.marked) capacity_->on_congestion(feedback.delivered / 10);  // so half of them must be marked
    if (rtt) {
      if (capacity_->on_rtt(now, *rtt)) nscc_.retune(parameters());
      feedback.rtt = std::max(*rtt, nscc_.base_rtt());  // the slack is not queueing delay
    }
  }
  if (gap_ != Duration::zero()) {
    if (feedback.rtt && !feedback.marked) speed_up(*feedback.rtt);
  } else if (qp_.congestion.nscc) {
    nscc_.on_feedback(now, feedback, in_flight_);
  }
  return units >= 0;
}

void Congestion::on_nack(Time now, uint32_t size, Time sent, std::optional<Duration> rtt, bool trimmed) {
  in_flight_ -= static_cast<int32_t>(size);
  if (!qp_.congestion.nscc) return;
  if (rtt && !capacity_) nscc_.on_rtt(*rtt);
  if (!trimmed) return;
  if (capacity_) capacity_->on_congestion(size);
  slow_down(now, sent);
  nscc_.on_trim(now, size, in_flight_);
}

void Congestion::on_loss(Time now, uint32_t size, Time sent, bool amid_traffic) {
  in_flight_ -= static_cast<int32_t>(size);
  if (!qp_.congestion.nscc) return;
  if (amid_traffic) {
    if (capacity_) capacity_->on_congestion(size);
    slow_down(now, sent);
  }
  nscc_.on_loss(size);
}

void Congestion::on_pause(Duration pause) {
  if (capacity_) capacity_->skip(pause);
}

void Congestion::slow_down(Time now, Time sent) {
  if (!nscc_.at_minimum()) {
    gap_changed_ = now;  // only a packet sent under the smallest window can show that it is too large
  } else if (sent >= gap_changed_) {
    gap_ = std::clamp(2 * gap_, 2 * nscc_.base_rtt(), kMaxGapInRtts * nscc_.base_rtt());
    gap_changed_ = now;
  }
}

void Congestion::speed_up(Duration rtt) {
  const Duration delay = rtt - nscc_.base_rtt();
  if (delay >= nscc_.parameters().target_delay) return;
  gap_ -= delay < nscc_.parameters().target_delay / 4 ? gap_ / 4 : gap_ / 16;
  if (gap_ <= rtt) gap_ = next_send_ = Duration::zero();
}

}  // namespace mrc::transport
