#include "protocol/engine/congestion/nscc.hpp"

#include <cmath>

namespace mrc::engine {
namespace {

constexpr double kReferenceBdp = 150'000;
constexpr Duration kReferenceDelay = 12us;
constexpr double kMaxWindowLimit = 1 << 30;
constexpr double kDelayWeight = 0.0125;

double nanoseconds(Duration span) { return static_cast<double>(span.count()); }

}  // namespace

NsccParameters NsccParameters::derive(double bits_per_second, Duration base_rtt, uint32_t mtu,
                                      bool trimming) {
  const double bdp = bits_per_second / 8 * to_seconds(base_rtt);
  const Duration target = std::max(trimming ? base_rtt * 3 / 4 : base_rtt, Duration{1});
  const double a = bdp / kReferenceBdp;
  // The window may grow by 4 x a x b packets a round trip, and `a` already follows the RTT.
  const double b = std::min(nanoseconds(target) / nanoseconds(kReferenceDelay), 1.0);
  return {.base_rtt = base_rtt,
          .target_delay = target,
          .adjust_period = base_rtt,
          .quick_adapt_delay = trimming ? kNever : 4 * target,
          .max_window = static_cast<float>(std::min(kWindowInBdps * bdp, kMaxWindowLimit)),
          .line_rate = static_cast<float>(bits_per_second / 8e9),
          .alpha = static_cast<float>(4 * a * b * mtu / nanoseconds(target)),
          .fair_increase = static_cast<float>(5 * a * mtu),
          .fast_increase = static_cast<float>(0.25 * a),
          .eta = static_cast<float>(0.15 * a * mtu),
          .adjust_bytes = 8 * mtu,
          .mtu = mtu};
}

NsccParameters NsccParameters::of(const Pipe& pipe) {
  NsccParameters result = pipe.nscc != nullptr
                              ? *pipe.nscc
                              : derive(pipe.bits_per_second, pipe.base_rtt, pipe.mtu, pipe.trimming);
  result.mtu = pipe.mtu;
  result.max_window = static_cast<float>(pipe.max_window);
  if (pipe.fixed_window) result.line_rate = 0;
  if (pipe.measured) {
    // The gain shrinks with the measured rate, which would keep a slow start slow.
    result.fast_increase = std::clamp(result.fast_increase, 0.25F, 1.0F);
    result.quick_adapt_delay = kNever;  // it would take a sleeping host for a collapse of the path
  }
  return result;
}

Nscc::Nscc(Time now, const NsccParameters& parameters)
    : parameters_(std::make_unique<NsccParameters>(parameters)),
      max_window_(std::clamp<double>(parameters.max_window, parameters.mtu, kMaxWindowLimit)),
      window_(max_window_),
      base_rtt_(parameters.base_rtt),
      last_adjust_(now),
      last_decrease_(now) {}

void Nscc::retune(const Pipe& pipe) {
  const bool at_maximum = window_ >= max_window_;
  *parameters_ = NsccParameters::of(pipe);
  base_rtt_ = parameters_->base_rtt;
  max_window_ = std::clamp<double>(parameters_->max_window, parameters_->mtu, kMaxWindowLimit);
  set_window(at_maximum ? max_window_ : window_);
}

void Nscc::on_feedback(Time now, const Feedback& feedback, int32_t in_flight) {
  ignored_ += feedback.delivered;
  received_ += feedback.delivered;
  achieved_ += feedback.delivered;
  apply_penalty(feedback, in_flight);
  const Duration rtt = feedback.certain ? feedback.rtt : kNever;
  if (rtt == kNever) return;

  on_rtt(rtt);
  const Duration delay = std::max(rtt - base_rtt_, Duration::zero());
  const bool over_target = delay >= parameters_->target_delay;
  // Unmarked delay says little about the bottleneck, so it must not drive decreases.
  average_in(over_target && !feedback.marked ? base_rtt_ / 4 : delay);
  if (quick_adapt(now, feedback.marked, delay > parameters_->quick_adapt_delay, in_flight)) return;

  if (feedback.marked) {
    if (over_target) decrease(now);  // a mark without delay is for path selection to deal with
  } else if (feedback.penalty == 0) {
    increase(feedback.delivered, delay);
  }
  adjust(now);
}

void Nscc::on_loss(Time now, const Loss& loss, int32_t in_flight) {
  ignored_ += loss.size;
  if (loss.is_trim()) {
    average_in(parameters_->base_rtt);
    adapt_due_ = true;
    if (quick_adapt(now, true, true, in_flight)) return;
  }
  set_window(window_ - loss.size);
}

void Nscc::on_rtt(Duration rtt) {
  if (rtt >= base_rtt_ || rtt <= Duration::zero()) return;
  base_rtt_ = rtt;
  if (parameters_->line_rate == 0) return;
  const double bdp = parameters_->line_rate * nanoseconds(rtt);
  max_window_ = std::clamp<double>(kWindowInBdps * bdp, parameters_->mtu, max_window_);
  set_window(window_);
}

void Nscc::apply_penalty(const Feedback& feedback, int32_t in_flight) {
  if (feedback.penalty > 0) {
    if (saved_window_ == 0) saved_window_ = window_;
    set_window(std::min<double>(window_, in_flight) -
               std::floor(feedback.penalty / 128.0 * feedback.delivered));
  } else if (feedback.restore && saved_window_ != 0) {
    set_window(saved_window_);
    saved_window_ = 0;
  }
}

void Nscc::average_in(Duration delay) {
  average_delay_ns_ += kDelayWeight * (nanoseconds(delay) - average_delay_ns_);
}

bool Nscc::quick_adapt(Time now, bool marked, bool distressed, int32_t in_flight) {
  if (!parameters_->quick_adapt) return false;
  // Marks on packets sent before the last reset describe a window that is already gone.
  bool acts = marked && ignored_ < to_ignore_;
  if (!acts && (period_end_ == kNever || now >= period_end_)) {
    const auto achieved = static_cast<double>(achieved_);
    acts = period_end_ != kNever && (adapt_due_ || distressed) &&
           achieved < std::ldexp(max_window_, -parameters_->quick_adapt_gate);
    if (acts) {
      set_window(achieved);
      to_ignore_ = in_flight;
      ignored_ = 0;
      adapt_due_ = false;
    }
    achieved_ = 0;
    period_end_ = now + base_rtt_ + parameters_->target_delay;
  }
  if (acts) {
    pending_increase_ = 0;
    received_ = 0;
  }
  return acts;
}

void Nscc::increase(uint32_t delivered, Duration delay) {
  const double bytes = delivered;
  if (delay >= parameters_->target_delay) {
    pending_increase_ += parameters_->fair_increase * bytes;
    return;
  }
  const bool unqueued = delay <= base_rtt_ / 12;  // 1 us at the reference RTT
  undelayed_ = unqueued ? undelayed_ + delivered : 0;
  fast_ = unqueued && (fast_ || static_cast<double>(undelayed_) > window());
  if (fast_) {
    set_window(window_ + parameters_->fast_increase * bytes);
  } else {
    pending_increase_ += parameters_->alpha * bytes * nanoseconds(parameters_->target_delay - delay);
  }
}

void Nscc::decrease(Time now) {
  fast_ = false;
  undelayed_ = 0;
  const double excess = average_delay_ns_ - nanoseconds(parameters_->target_delay);
  if (excess <= 0 || now - last_decrease_ <= base_rtt_) return;
  set_window(window_ * std::max<double>(parameters_->max_decrease,
                                        1 - parameters_->gamma * excess / average_delay_ns_));
  last_decrease_ = now;
}

void Nscc::adjust(Time now) {
  const bool period_over = now - last_adjust_ >= parameters_->adjust_period;
  if (!period_over && received_ <= parameters_->adjust_bytes) return;
  set_window(window_ + pending_increase_ / window_ + (period_over ? parameters_->eta : 0));
  pending_increase_ = 0;
  received_ = 0;
  if (period_over) last_adjust_ = now;
}

}  // namespace mrc::engine
