#include "transport/capacity.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace mrc::transport {
namespace {

// Shares of a round that were lost. Between the two, it takes a queue to tell congestion from noise.
constexpr double kTolerableLoss = 0.03;
constexpr double kIntolerableLoss = 0.2;
constexpr double kMinHeadroomShare = 1.0 / 32;

}  // namespace

Capacity::Capacity(Time now, Duration rtt_guess, Duration slack, uint32_t floor, uint32_t packet_size)
    : round_{.start = now, .first_sent = now},
      rate_(floor / to_seconds(rtt_guess + slack)),
      min_rtt_(rtt_guess),
      slack_(slack),
      floor_(floor),
      packet_size_(packet_size) {}

double Capacity::window() const {
  const double pipe = rate_ * to_seconds(min_rtt_);
  const double wanted = 1.5 * rate_ * to_seconds(rtt());
  // The root favours the slower of two flows, which is what makes their shares converge.
  const double headroom = wanted - pipe + floor_ + 2 * std::sqrt(pipe * packet_size_);
  return pipe + 2 * packet_size_ + headroom_share_ * headroom;
}

void Capacity::skip(Duration pause) {
  round_.start += pause;
  round_.first_sent += pause;
}

bool Capacity::on_rtt(Time now, Duration rtt) {
  round_.min_rtt = std::min(round_.min_rtt, rtt);
  round_.total_rtt += rtt;
  ++round_.samples;
  const Time sent = now - rtt;
  if (sent < round_.start || now - round_.start < this->rtt()) return false;

  // Feedback can bunch up, but data cannot have arrived faster than it was sent.
  end_round(std::max(now - round_.start, sent - round_.first_sent));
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

  // A round in which the sender had little to say proves nothing against the path.
  double kept = round_.window_limited ? 0.95 : 1.0;
  if (congested || delayed) kept = 0.75;
  rate_ = std::max(static_cast<double>(round_.delivered) / to_seconds(elapsed), rate_ * kept);

  // The losses of the round after a cut are those of the window before it.
  just_cut_ = congested && !just_cut_;
  if (just_cut_) headroom_share_ = std::max(headroom_share_ / 2, kMinHeadroomShare);
  if (!congested)
    headroom_share_ = std::min(headroom_share_ + (round_.congested == 0 ? 1.0 / 32 : 1.0 / 128), 1.0);

  // With next to nothing in flight the delay is not ours: the route has changed, or others fill the queue.
  const bool drained = round_.window_limited && rate_ * to_seconds(rtt()) < floor_ / 4.0;
  min_rtt_ =
      std::max(drained && delayed ? round_.min_rtt * 3 / 4 : std::min(min_rtt_, round_.min_rtt), Duration{1});
}

}  // namespace mrc::transport
