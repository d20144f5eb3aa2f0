#include "protocol/engine/congestion/median_delay.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace mrc::engine {
namespace {

// Delays are in base RTTs. A trimming switch has room for one, and a queue that stands full trims paced
// senders far more than the others.
constexpr double kTargetAtFullWindow = 0.5;
constexpr double kTargetSlope = 0.4;  // added each time that the window shrinks by e
constexpr double kLongestTarget = 1;
constexpr double kLongestTargetAtLastHop = 0.8;
constexpr double kNoQueue = 0.15;

// A round trip moves the window by the gain times the error, which is the target less the delay.
constexpr double kGain = 0.4;
constexpr double kLeastError = -0.6;
constexpr double kErrorWhenBehind = 0.2;
constexpr double kGainWithoutQueue = 1;

// In packets a round trip. Whole packets are too coarse a step for a window of a few.
constexpr double kPacedBelow = 4;
constexpr double kLeastWindow = 1.0 / 32;
// What a paced window keeps. Near its least, each step down costs a long sleep if the others finish
// meanwhile.
constexpr double kKeptAfterDrop = 0.5;
constexpr double kKeptAfterTrim = 0.85;
constexpr double kKeptNearLeast = 0.95;
constexpr double kNearLeast = 1.0 / 8;
constexpr double kShutOutAbove = 0.25;

constexpr double kCutThatDrains = 1.2;  // the shares add up to this when a third of the window is left

}  // namespace

MedianDelay::MedianDelay(Time /*now*/, const Pipe& pipe)
    : pipe_(pipe), window_(pipe.max_window), base_rtt_(pipe.base_rtt), last_rtt_(pipe.base_rtt) {}

void MedianDelay::retune(const Pipe& pipe) {
  const bool at_maximum = window_ >= pipe_.max_window;
  pipe_ = pipe;
  base_rtt_ = pipe.base_rtt;
  set(at_maximum ? pipe.max_window : window_);
}

Duration MedianDelay::gap() const {
  const bool paced = window_ < std::min(kPacedBelow * pipe_.mtu, pipe_.max_window);
  return paced ? scaled(last_rtt_, pipe_.mtu / window_) : Duration::zero();
}

void MedianDelay::set(double window) {
  window_ = std::min(std::max(window, kLeastWindow * pipe_.mtu), pipe_.max_window);
}

// A smaller window tolerates more delay, so senders that see one queue tend to one window.
double MedianDelay::target() const {
  if (window_ >= pipe_.max_window) return kTargetAtFullWindow;
  return std::min(kTargetAtFullWindow + kTargetSlope * std::log(pipe_.max_window / window_),
                  last_hop_full_ ? kLongestTargetAtLastHop : kLongestTarget);
}

void MedianDelay::on_feedback(Time now, const Feedback& feedback, int32_t in_flight) {
  last_delivery_ = now;
  if (feedback.penalty > 0) return yield_to_receiver(feedback, in_flight);
  if (feedback.restore && saved_window_ != 0) set(std::exchange(saved_window_, 0));
  if (!feedback.has_rtt()) return;

  const Duration unit = std::max(base_rtt_, pipe_.base_rtt);
  last_rtt_ = std::min(feedback.rtt, base_rtt_ + scaled(unit, kTargetAtFullWindow));
  double delay = to_seconds(feedback.rtt - base_rtt_) / to_seconds(unit);
  const double wanted = target();
  over_target_ = delay > wanted;
  if (pipe_.measured && !feedback.marked) delay = 0;

  double error = std::max(wanted - delay, kLeastError);
  // With no mark to confirm it, the delay may have been on the way back. The last hop does not mark,
  // and without trims nothing says when it is full.
  if (!feedback.marked && !last_hop_full_ && pipe_.trimming) error = std::max(error, 0.0);
  if (feedback.restore) error = std::max(error, kErrorWhenBehind);
  // However small a window is, it hears of whole packets.
  const double share = std::min(feedback.delivered / window_, 1.0);
  unqueued_ = delay < kNoQueue ? unqueued_ + feedback.delivered : 0;
  const bool idle_network = unqueued_ > window_;
  const double change = share * (idle_network ? kGainWithoutQueue : kGain * error);
  set(window_ * (1 + change));
  if (feedback.certain && !pipe_.measured) follow_base_rtt(feedback.rtt, std::max(-change, 0.0));
}

// A delay that outlasts most of our window, with nothing overflowing, is no queue of ours: a link has slowed,
// or the route has grown.
void MedianDelay::follow_base_rtt(Duration rtt, double cut) {
  base_rtt_ = std::min(base_rtt_, rtt);
  if (run_min_rtt_ == kNever) run_cut_ = 0;
  run_min_rtt_ = over_target_ ? std::min(run_min_rtt_, rtt) : kNever;
  // A paced window is cut deeply by each of its few samples, so it takes more to be sure.
  run_cut_ += gap() == Duration::zero() ? cut : cut / kPacedBelow;
  if (over_target_ && run_cut_ > kCutThatDrains) base_rtt_ = std::exchange(run_min_rtt_, kNever);
}

// As the standard has it.
void MedianDelay::yield_to_receiver(const Feedback& feedback, int32_t in_flight) {
  if (saved_window_ == 0) saved_window_ = window_;
  const double left = std::min<double>(window_, in_flight) - feedback.penalty / 128.0 * feedback.delivered;
  set(std::max(left, std::min<double>(window_, pipe_.mtu)));
}

void MedianDelay::on_loss(Time now, const Loss& loss, int32_t in_flight) {
  using enum Loss::Kind;
  if (loss.kind == outage) return set(std::max(window_ - loss.size, std::min<double>(window_, pipe_.mtu)));
  if (loss.is_trim()) last_hop_full_ = loss.kind == trimmed_last_hop;
  const bool may_be_last_hop = loss.kind == trimmed_last_hop || !pipe_.trimming;
  // Where the other packets meet no queue, the fault is with one path, and counts as one late packet.
  if (!may_be_last_hop && !over_target_ && !pipe_.measured)
    return set(window_ + kGain * kLeastError * std::min<double>(loss.size, window_));

  if (!pipe_.trimming) base_rtt_ = std::min(base_rtt_, pipe_.base_rtt);  // as a NACK's RTT would
  run_min_rtt_ = kNever;
  unqueued_ = 0;
  if (window_ >= kPacedBelow * pipe_.mtu) {
    // A window with room to spare would only send the packet into the same queue again.
    const double spare = std::clamp<double>(window_ - in_flight - loss.size - pipe_.mtu, 0, loss.size);
    set(window_ - loss.size - (loss.kind == trimmed_last_hop ? spare : 0));
    last_cut_ = now;
  } else if (loss.sent >= last_cut_) {  // only a packet that was sent under it shows it to be too large
    set(window_ * kept_after(loss));
    last_cut_ = now;
  }
}

double MedianDelay::kept_after(const Loss& loss) const {
  const double packets = window_ / pipe_.mtu;
  // Many senders can fill a link with trimmed headers alone, and small steps would take long to end that.
  const bool shut_out = last_delivery_ < last_cut_ && packets > kShutOutAbove;
  if (!loss.is_trim() || shut_out) return kKeptAfterDrop;
  return packets < kNearLeast ? kKeptNearLeast : kKeptAfterTrim;
}

}  // namespace mrc::engine
