#include "sim/networks/roce/dcqcn.hpp"

namespace mrc::sim::roce {
namespace {

// Unlike std::pow, the same with every library.
double raised(double base, int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

}  // namespace

void Dcqcn::on_cnp(Ticks now) {
  advance(now);
  if (first_cnp_ == kNoTicks) first_cnp_ = alpha_since_ = now;
  update_alpha(now);
  if (is_original()) {
    cut(now);
    alpha_ += parameters_->gain * (1 - alpha_);
    alpha_since_ = now;
    return;
  }
  // The first CNP starts the periods, and its own is already in alpha's initial value.
  if (now > first_cnp_) cnp_in_period_ = true;
  const Ticks period = parameters_->decrease_period;
  cut_at_ = now + period - (now - first_cnp_) % period;
}

void Dcqcn::fire_timers(Ticks now) {
  while (next_change() <= now) {
    if (cut_at_ <= increase_at_) {
      update_alpha(cut_at_);
      cut(cut_at_);
    } else {
      increase_at_ += parameters_->increase_period;
      increase(timer_steps_);
    }
  }
}

void Dcqcn::update_alpha(Ticks now) {
  const int64_t periods = (now - alpha_since_) / parameters_->alpha_period;
  if (periods == 0) return;
  const double kept = 1 - parameters_->gain;
  alpha_ = (kept * alpha_ + (cnp_in_period_ ? parameters_->gain : 0)) * raised(kept, periods - 1);
  alpha_since_ += periods * parameters_->alpha_period;
  cnp_in_period_ = false;
}

void Dcqcn::cut(Ticks now) {
  // A NIC keeps its target through a run of cuts, and so recovers from an incast in a few steps.
  if (is_original() || timer_steps_ > 0 || byte_steps_ > 0) target_ = rate_;
  rate_ = std::max(rate_ * (1 - alpha_ / 2), parameters_->min_rate);
  timer_steps_ = byte_steps_ = 0;
  bytes_ = 0;
  cut_at_ = kNoTicks;
  increase_at_ = now + parameters_->increase_period;
}

void Dcqcn::count_bytes(uint32_t bytes) {
  for (bytes_ += bytes; bytes_ >= parameters_->byte_counter && increase_at_ != kNoTicks;
       bytes_ -= parameters_->byte_counter)
    increase(byte_steps_);
}

void Dcqcn::increase(uint32_t& steps) {
  constexpr double kAsGoodAsLineRate = 0.9999;
  const DcqcnParameters& parameters = *parameters_;
  // The original form counts a step before it chooses its kind, and NICs count it afterwards.
  if (is_original()) ++steps;
  const uint32_t by_bytes = parameters.byte_counter > 0 ? byte_steps_ : timer_steps_;
  if (std::min(timer_steps_, by_bytes) > parameters.fast_recovery_steps) {
    target_ += parameters.hyper_increase;
  } else if (std::max(timer_steps_, by_bytes) >= parameters.fast_recovery_steps) {
    target_ += parameters.additive_increase;
  }
  if (!is_original()) ++steps;
  target_ = std::min(target_, parameters.line_rate);
  rate_ = (rate_ + target_) / 2;
  if (rate_ < kAsGoodAsLineRate * parameters.line_rate) return;
  rate_ = parameters.line_rate;
  increase_at_ = kNoTicks;
}

}  // namespace mrc::sim::roce
