#include "protocol/engine/congestion/capacity.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace mrc::engine {
namespace {

// Shares of a round that were lost. Between the two, it takes a queue to tell congestion from noise.
constexpr double kTolerableLoss = 0.03;
constexpr double kIntolerableLoss = 0.2;
constexpr double kMinHeadroomShare = 1.0 / 32;
constexpr double kMaxHeadroomShare = 8;
constexpr int kMaxRoundsBetweenDrains = 64;

}  // namespace

Capacity::Capacity(Time now, Duration rtt_guess, Duration slack, uint32_t floor, uint32_t packet_size)
    : round_{.start = now, .first_sent = now},
      rate_(floor / to_seconds(rtt_guess + slack)),
      min_rtt_(rtt_guess),
      slack_(slack),
      last_sample_time_(now),
      last_sample_sent_(now),
      floor_(floor),
      packet_size_(packet_size) {}

double Capacity::window() const {
  const double wanted = 1.5 * rate_ * to_seconds(rtt());
  // The root favours the slower of two flows, which is what makes their shares converge.
  const double headroom = wanted - pipe() + floor_ + 2 * std::sqrt(pipe() * packet_size_);
  return pipe() + 2 * packet_size_ + headroom_share_ * headroom;
}

std::optional<uint32_t> Capacity::drain_window() const {
  if (!draining_) return std::nullopt;
  return static_cast<uint32_t>(std::min(pipe() * 5 / 8, 1e9)) + packet_size_;
}

void Capacity::skip(Duration pause) {
  round_.start += pause;
  round_.first_sent += pause;
}

[[gnu::noinline]] bool Capacity::on_rtt(Time now, Duration rtt) {
  round_.min_rtt = std::min(round_.min_rtt, rtt);
  round_.total_rtt += rtt;
  ++round_.samples;
  const Time sent = now - rtt;
  // A silence that no gap in the sending explains.
  const Duration silence = now - std::exchange(last_sample_time_, now);
  const Duration sending_gap = std::chrono::abs(sent - std::exchange(last_sample_sent_, sent));
  if (measured_ && silence - sending_gap > this->rtt() / 2) round_.host_slept = true;
  if (sent < round_.start || (!draining_ && now - round_.start < this->rtt())) return false;

  if (draining_) {
    end_drain();
  } else {
    // Feedback can bunch up, but data cannot have arrived faster than it was sent.
    end_round(std::max(now - round_.start, sent - round_.first_sent));
  }
  round_ = {.start = now, .first_sent = sent};
  return true;
}

bool Capacity::was_congested() const {
  const auto lost = static_cast<double>(round_.congested);
  const double sent = lost + static_cast<double>(round_.delivered);
  const double queued_bytes = rate_ * to_seconds(round_.total_rtt / round_.samples - min_rtt_);
  return lost > (queued_bytes > floor_ / 4.0 ? kTolerableLoss : kIntolerableLoss) * sent;
}

void Capacity::end_round(Duration elapsed) {
  if (!std::exchange(measured_, true)) {
    min_rtt_ = std::max(round_.min_rtt, Duration{1});
    rate_ = floor_ / to_seconds(rtt());
  }
  const bool congested = was_congested();
  const bool delayed = round_.min_rtt > rtt() * 3 / 2;
  // No queue stood, so the window ran out only because of the sleep.
  const bool interrupted = round_.window_limited && round_.min_rtt < rtt() && round_.host_slept;

  // A round in which the sender had little to say, or a host slept, proves nothing against the path.
  double kept = round_.window_limited && !interrupted ? 0.95 : 1.0;
  if (congested || delayed) kept = 0.75;
  rate_ = std::max(static_cast<double>(round_.delivered) / to_seconds(elapsed), rate_ * kept);

  adjust_headroom(congested, interrupted);

  min_rtt_ = std::clamp(round_.min_rtt, Duration{1}, min_rtt_);
  peak_rate_ = std::max(peak_rate_, rate_);
  // Flows like ours add half of the RTT. One that fills the queue, as TCP does, would squeeze us out.
  const bool crowded = round_.min_rtt > (round_.host_slept ? 5 : 2) * rtt();
  collapsed_ = round_.window_limited && delayed && rate_ < peak_rate_ / (crowded ? 2 : 4);
  if (rounds_since_drain_ < rounds_between_drains_) ++rounds_since_drain_;
  draining_ = collapsed_ || is_drain_due();
}

void Capacity::adjust_headroom(bool congested, bool interrupted) {
  // The losses of the round after a cut are those of the window before it.
  just_cut_ = congested && !just_cut_;
  if (congested) {
    if (just_cut_) headroom_share_ = std::max(headroom_share_ / 2, kMinHeadroomShare);
  } else if (interrupted) {
    headroom_share_ = std::min(headroom_share_ * 1.25, kMaxHeadroomShare);
  } else if (headroom_share_ < 1) {
    headroom_share_ = std::min(headroom_share_ + (round_.congested == 0 ? 1.0 / 32 : 1.0 / 128), 1.0);
  } else {
    headroom_share_ = std::max(headroom_share_ * 31 / 32, 1.0);
  }
}

// A flow that began behind another's queue takes that for the length of the path, and would crowd the
// other out. Only by holding back can it find out. An error well within the headroom does not matter.
bool Capacity::is_drain_due() const {
  return rounds_since_drain_ == rounds_between_drains_ && round_.window_limited && min_rtt_ > slack_ / 16 &&
         pipe() > floor_ && round_.min_rtt > min_rtt_ * 5 / 4;
}

void Capacity::end_drain() {
  const bool found_shorter = round_.min_rtt < min_rtt_ * 7 / 8;
  rounds_between_drains_ =
      static_cast<uint8_t>(found_shorter ? 2 : std::min(2 * rounds_between_drains_, kMaxRoundsBetweenDrains));
  rounds_since_drain_ = 0;
  draining_ = false;
  min_rtt_ = std::clamp(round_.min_rtt, Duration{1}, min_rtt_);
  if (!collapsed_) return;
  // A delay that outlasts our own packets is not ours: the route has changed, or others fill the queue.
  if (round_.min_rtt > rtt() * 3 / 2) min_rtt_ = round_.min_rtt * 7 / 8;
  peak_rate_ = rate_;
}

}  // namespace mrc::engine
