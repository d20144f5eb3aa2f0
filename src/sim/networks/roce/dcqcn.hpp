#pragma once

#include <algorithm>
#include <cstdint>

#include "sim/networks/roce/parameters.hpp"

namespace mrc::sim::roce {

// DCQCN's reaction point: the rate of one QP. Its timers start with the first CNP, and cost nothing until the
// rate is next wanted; catching up then gives what firing them on time would have.
class Dcqcn {
 public:
  explicit Dcqcn(const DcqcnParameters& parameters)
      : parameters_(&parameters), rate_(parameters.line_rate), target_(rate_) {}

  void advance(Ticks now) {
    if (next_change() <= now) [[unlikely]]
      fire_timers(now);
  }
  void on_cnp(Ticks now);
  // These follow a call of advance().
  void on_sent(uint32_t bytes) {
    if (increase_at_ != kNoTicks && parameters_->byte_counter > 0) count_bytes(bytes);
  }
  double rate() const { return rate_; }
  // When a timer next changes the rate.
  Ticks next_change() const { return std::min(cut_at_, increase_at_); }

 private:
  bool is_original() const { return parameters_->decrease_period == Ticks{}; }
  void fire_timers(Ticks now);
  void update_alpha(Ticks now);
  void cut(Ticks now);
  void count_bytes(uint32_t bytes);
  void increase(uint32_t& steps);

  const DcqcnParameters* parameters_;
  double rate_;
  double target_;
  Ticks cut_at_ = kNoTicks;
  Ticks increase_at_ = kNoTicks;  // none at the line rate
  double alpha_ = 1;
  Ticks alpha_since_{};  // the start of the period that is running
  Ticks first_cnp_ = kNoTicks;
  uint64_t bytes_ = 0;
  // Increases since the last cut.
  uint32_t timer_steps_ = 0;
  uint32_t byte_steps_ = 0;
  bool cnp_in_period_ = false;
};

}  // namespace mrc::sim::roce
