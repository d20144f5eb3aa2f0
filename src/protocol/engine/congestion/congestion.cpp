#include "protocol/engine/congestion/congestion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace mrc::engine {
namespace {

// In packets a round trip. NSCC's steps are whole packets, too coarse for a window of a few.
constexpr double kFractionalBegins = 4;
constexpr double kFractionalEnds = 6;
constexpr double kLeastFractional = 1.0 / 32;
// Times the root of the window. Below one packet each step rests on a single sample, and large ones would
// scatter the senders of an incast over many octaves, leaving some asleep when the rest have finished.
constexpr double kFractionalStep = 0.3;
constexpr double kPacedStep = 0.045;
constexpr double kUnqueuedStep = 2;
constexpr double kStepWithoutTrims = 0.1;  // where each loss halves the window
constexpr double kKeptAfterTrim = 0.875;
constexpr int kLongestWaitInGaps = 4;
// A sleeping peer inflates the RTT. Thirty-two of those would pass for a dead connection.
constexpr Duration kLongestGap = 250ms;
constexpr float kMarkWeight = 1.0F / 32;
constexpr float kCommonMarks = 0.02F;
constexpr unsigned kFewEvs = 8;  // then one path moves the mean itself
// NSCC lets the delay hover a little above its target. Yielding to that would leave the link to its flows.
constexpr double kFractionalDelayInTargets = 1.125;
// A measured window is spread over this much of the shortest RTT.
constexpr double kPacedShare = 0.875;
constexpr int kSlackInJitters = 2;

uint32_t full_packet(const QpConfig& qp) { return nominal_size(qp.mtu + wire::kMaxWriteOverhead); }

std::unique_ptr<Capacity> make_capacity(Time now, const QpConfig& qp, const NicConfig& nic) {
  if (qp.congestion.line_rate > 0) return nullptr;
  const uint32_t floor = (2 + 2 * nic.ports) * full_packet(qp);
  return std::make_unique<Capacity>(now, qp.congestion.base_rtt, kSlackInJitters * nic.jitter, floor,
                                    full_packet(qp));
}

}  // namespace

Congestion::Congestion(Time now, const QpConfig& qp, const NicConfig& nic)
    : qp_(qp),
      capacity_(make_capacity(now, qp, nic)),
      nscc_(now, parameters()),
      pacing_credit_(nic.jitter / 8),
      mean_rtt_(nscc_.base_rtt()) {}

[[gnu::noinline]] NsccParameters Congestion::parameters() const {
  const CongestionConfig& config = qp_.congestion;
  NsccParameters result;
  if (capacity_) {
    const double window = std::min<double>(capacity_->window(), config.max_window);
    const double rate = window / 1.5 * 8 / to_seconds(capacity_->rtt());
    result = NsccParameters::derive(rate, capacity_->rtt(), full_packet(qp_), config.trimming);
    // These gains shrink with the measured rate, which would keep a slow start slow.
    result.fast_increase = std::clamp(result.fast_increase, 0.25F, 1.0F);
    result.quick_adapt_delay = kNever;  // it would take a sleeping host for a collapse of the path
  } else if (config.parameters) {
    result = *config.parameters;
    result.mtu = full_packet(qp_);
  } else {
    result = NsccParameters::derive(config.line_rate, config.base_rtt, full_packet(qp_), config.trimming);
  }
  result.max_window = std::min(result.max_window, static_cast<float>(config.max_window));
  return result;
}

[[gnu::noinline]] void Congestion::pace(Time now, uint32_t size, Random& random) {
  if (capacity_ && !window_open()) capacity_->on_window_full();
  if (gap() != Duration::zero()) {
    // Uneven gaps keep the senders of an incast from moving in step.
    next_send_ = now + scaled(gap(), 0.5 + random.fraction());
  } else if (capacity_) {
    next_send_ = std::max(next_send_, now - pacing_credit_) +
                 scaled(capacity_->min_rtt(), kPacedShare * size / window());
  }
}

Duration Congestion::gap() const {
  if (!is_fractional() || fractional_ >= 1) return Duration::zero();
  const Duration rtt = std::min(last_rtt_, nscc_.base_rtt() + nscc_.parameters().target_delay);
  return std::min(scaled(rtt, 1 / fractional_), kLongestGap);
}

// Returns the bytes that the peer's count has newly reported.
uint32_t Congestion::credit(uint32_t received_units) {
  const int32_t units = wire::distance24(received_units_, received_units);
  if (units <= 0) return 0;
  received_units_ = received_units;
  const uint32_t bytes = static_cast<uint32_t>(units) * 256;
  const uint32_t early = std::min(bytes, credited_early_);
  credited_early_ -= early;
  // The bound only stops a lying peer from overflowing the count.
  in_flight_ = static_cast<int32_t>(std::max<int64_t>(int64_t{in_flight_} - (bytes - early), -(1 << 30)));
  return bytes;
}

void Congestion::on_nothing_in_flight() {
  if (in_flight_ > 0) credited_early_ += static_cast<uint32_t>(std::exchange(in_flight_, 0));
}

void Congestion::on_all_counted() {
  credited_early_ = 0;
  if (in_flight_ > 0 || in_flight_ <= -256) in_flight_ = 0;
}

// NSCC takes the shortest RTT for its base, but packets that are sprayed fill a pipe as long as the mean.
Duration Congestion::without_skew(Duration rtt) {
  mean_rtt_ += (rtt - mean_rtt_) / 32;
  return std::max(rtt, std::min(mean_rtt_, nscc_.base_rtt()));
}

unsigned Congestion::evs() const { return std::min<unsigned>(qp_.paths.active, qp_.profile().size()); }

// When most packets are marked and each EV is used less than once a round trip, all senders would shun
// together the paths that have meanwhile emptied.
bool Congestion::marks_are_stale() const { return mark_share_ > 0.5F && packets_a_round_trip() < evs(); }

// At full load every queue passes the marking threshold now and then. Steering by those marks spoils an even
// spray, which makes more of them.
Congestion::Verdict Congestion::judge_mark(std::optional<Duration> rtt) const {
  if (marks_are_stale()) return Verdict::like_the_rest;
  if (!rtt || capacity_ || mark_share_ < kCommonMarks || evs() <= kFewEvs) return Verdict::worse;
  const Duration excess = *rtt - mean_rtt_;
  if (excess < nscc_.parameters().target_delay / 3) return Verdict::like_the_rest;
  return excess > nscc_.parameters().target_delay ? Verdict::far_worse : Verdict::worse;
}

// The last hop does not mark, and to NSCC delay without a mark is no reason to slow down. An incast would
// be held back by trims alone, which waste a third of what is sent and fall on some senders far more.
void Congestion::infer_mark(Feedback& feedback) {
  const Duration delay = feedback.rtt.value_or(kNever) - nscc_.base_rtt();
  feedback.marked = feedback.marked || delay >= nscc_.parameters().target_delay;
  last_hop_queued_ = delay >= nscc_.parameters().target_delay / 8;
}

bool Congestion::on_sack(Time now, const wire::Sack& sack, std::optional<RttSample> rtt) {
  const bool certain = rtt && rtt->certain;
  Feedback feedback{.delivered = credit(sack.received_units),
                    .marked = sack.mark == wire::Mark::skip_once,
                    .penalty = sack.penalty,
                    .restore = sack.restore_window};
  if (capacity_) {
    capacity_->on_delivered(feedback.delivered);
    if (feedback.penalty > 0) capacity_->on_congestion(feedback.delivered);
    if (feedback.marked) capacity_->on_congestion(feedback.delivered / 16);  // so half of them must be marked
    if (certain && capacity_->on_rtt(now, rtt->value)) {
      nscc_.retune(parameters());
      drain_window_ = capacity_->drain_window().value_or(kNoLimit);
    }
  }
  // Nor is a measured window's slack queueing delay.
  if (certain) feedback.rtt = capacity_ ? std::max(rtt->value, nscc_.base_rtt()) : without_skew(rtt->value);
  if (feedback.delivered > 0) trims_in_a_row_ = 0;
  mark_share_ += ((feedback.marked ? 1.0F : 0.0F) - mark_share_) * kMarkWeight;
  if (last_hop_queued_ && feedback.rtt) infer_mark(feedback);
  if (qp_.congestion.nscc) {
    // NSCC takes only certain samples, so it would stay at the window that an incast has left it with.
    if (rtt && !certain && packets_a_round_trip() <= kFractionalBegins)
      set_fractional(packets_a_round_trip());
    if (feedback.penalty > 0 && fractional_ >= 1) fractional_ = 0;
    if (rtt) follow_delay(now, feedback, rtt->value);
    if (!is_fractional()) nscc_.on_feedback(now, feedback, in_flight_);
  }
  return sack.received_units == received_units_;
}

void Congestion::on_nack(Time now, uint32_t size, Time sent, std::optional<Duration> rtt, bool trimmed) {
  in_flight_ -= static_cast<int32_t>(size);
  bound_wait(now, now - sent);
  if (!qp_.congestion.nscc) return;
  if (rtt && !capacity_) nscc_.on_rtt(without_skew(*rtt));
  if (!trimmed) return;
  if (capacity_) capacity_->on_congestion(size);
  slow_down(now, sent, is_fractional() ? kKeptAfterTrim : nscc_.parameters().max_decrease);
  if (!is_fractional()) nscc_.on_trim(now, size, in_flight_);
}

void Congestion::on_trim_reported(bool last_hop) {
  last_hop_queued_ = last_hop_queued_ || last_hop;
  if (trims_in_a_row_ < UINT8_MAX) ++trims_in_a_row_;
}

void Congestion::on_loss(Time now, uint32_t size, Time sent, bool amid_traffic) {
  in_flight_ -= static_cast<int32_t>(size);
  bound_wait(now, now - sent);
  if (!qp_.congestion.nscc) return;
  if (amid_traffic) {
    if (capacity_) capacity_->on_congestion(size);
    slow_down(now, sent, nscc_.parameters().max_decrease);
  }
  if (!is_fractional()) nscc_.on_loss(size);
}

// A measured base RTT, and the gap with it, may rest on one answer from a stalled host. If the next packet
// does not arrive, no SACK corrects them.
void Congestion::bound_wait(Time now, Duration round_trip) {
  if (!capacity_ || gap() == Duration::zero()) return;
  next_send_ = std::min(next_send_,
                        now + kLongestWaitInGaps * scaled(round_trip + capacity_->slack(), 1 / fractional_));
}

void Congestion::on_pause(Duration pause) {
  if (capacity_) capacity_->skip(pause);
}

void Congestion::set_fractional(double packets) {
  nscc_.set_window(packets * nscc_.parameters().mtu);
  fractional_ = packets < kFractionalEnds ? static_cast<float>(std::max(packets, kLeastFractional)) : 0;
}

[[gnu::noinline]] void Congestion::slow_down(Time now, Time sent, double factor) {
  const double packets = packets_a_round_trip();
  // Only a packet that was sent under a window can show it to be too large.
  if (!is_fractional() && packets > kFractionalBegins) {
    slowed_ = now;
  } else if (sent >= slowed_) {
    set_fractional(packets * factor);
    slowed_ = now;
  }
}

// A small window grows by more of itself than a large one, so senders that see one queue tend to one rate.
void Congestion::follow_delay(Time now, const Feedback& feedback, Duration rtt) {
  const NsccParameters& parameters = nscc_.parameters();
  const Duration delay = rtt - nscc_.base_rtt();
  const Duration tolerated = scaled(parameters.target_delay, kFractionalDelayInTargets);
  last_rtt_ = rtt;
  if (is_fractional() && feedback.penalty == 0) {
    const double round_trips = std::min(feedback.delivered / static_cast<double>(window()), 1.0);
    const bool unqueued = delay < parameters.target_delay / 4;
    double step = fractional_ < 1 || delay > tolerated ? kPacedStep : kFractionalStep;
    if (!qp_.congestion.trimming) step = kStepWithoutTrims;
    if (unqueued) step = kUnqueuedStep;
    set_fractional(fractional_ + round_trips * step * std::sqrt(fractional_));
    // The wait may have been drawn from one very late answer.
    next_send_ = std::min(next_send_, now + std::max(kLongestWaitInGaps * gap(), rtt));
  }
  if (delay > tolerated && (is_fractional() || feedback.marked)) {
    const double excess = 1 - to_seconds(tolerated) / to_seconds(delay);
    // Short flows can keep a queue full for good, so where trims will tell, delay alone takes no window below
    // one packet.
    const double least = qp_.congestion.trimming ? 1 / packets_a_round_trip() : 0;
    const double factor = std::max({1 - 2 * excess, double{parameters.max_decrease}, least});
    if (factor < 1) slow_down(now, now - rtt, factor);
  }
}

}  // namespace mrc::engine
