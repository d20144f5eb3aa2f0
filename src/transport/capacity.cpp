#include "transport/capacity.hpp"

#include <algorithm>

namespace mrc::transport {
namespace {

// More than random loss explains, and less than overrunning a queue causes.
constexpr double kCongestedShare = 0.05;

}  // namespace

Capacity::Capacity(Time now, Duration rtt_guess, Duration max_slack, uint32_t floor)
    : rate_(floor / to_seconds(rtt_guess + max_slack)),
      min_rtt_(rtt_guess),
      max_slack_(max_slack),
      slack_(max_slack),
      round_start_(now),
      round_first_sent_(now),
      floor_(floor) {}

void Capacity::skip(Duration pause) {
  round_start_ += pause;
  round_first_sent_ += pause;
}

bool Capacity::on_rtt(Time now, Duration rtt) {
  round_min_rtt_ = std::min(round_min_rtt_, rtt);
  const Time sent = now - rtt;
  if (sent < round_start_ || now - round_start_ < this->rtt()) return false;

  // Feedback can bunch up, but data cannot have arrived faster than it was sent.
  end_round(std::max(now - round_start_, sent - round_first_sent_));
  round_start_ = now;
  round_first_sent_ = sent;
  return true;
}

void Capacity::end_round(Duration elapsed) {
  const auto delivered = static_cast<double>(delivered_);
  const bool congested = static_cast<double>(congested_) > kCongestedShare * delivered;
  const bool queued = round_min_rtt_ > 2 * rtt();

  // A round in which the sender had little to say proves nothing against the path.
  double kept = window_limited_ ? 0.95 : 1.0;
  if (congested || queued) kept = 0.75;
  rate_ = std::max(delivered / to_seconds(elapsed), rate_ * kept);
  slack_ = congested ? slack_ * 3 / 4 : std::min(max_slack_, slack_ + max_slack_ / 64);

  // With next to nothing in flight the delay is not ours: the route has changed, or others fill the queue.
  const bool drained = window_limited_ && window() < 2.0 * floor_;
  min_rtt_ =
      std::max(drained && queued ? round_min_rtt_ / 2 : std::min(min_rtt_, round_min_rtt_), Duration{1});

  round_min_rtt_ = kNever;
  delivered_ = congested_ = 0;
  window_limited_ = false;
}

}  // namespace mrc::transport
