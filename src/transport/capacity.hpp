#pragma once

#include <cstdint>

#include "base/time.hpp"

namespace mrc::transport {

// NSCC needs a line rate and a base RTT. Where nobody knows them, this measures them, in rounds.
//
// The RTT that it reports is the shortest seen plus a slack, so that the window outlasts a
// descheduled process. That slack stands in some queue, so it shrinks where queues prove shallow.
class Capacity {
 public:
  // `floor` is the window, in bytes, that is granted on top of the measured one.
  Capacity(Time now, Duration rtt_guess, Duration max_slack, uint32_t floor);

  void on_window_full() { window_limited_ = true; }
  void on_delivered(uint32_t bytes) { delivered_ += bytes; }
  void on_congestion(uint32_t bytes) { congested_ += bytes; }

  // Leaves a pause in sending out of the round.
  void skip(Duration pause);

  // Returns whether a round has ended, and so the estimates may have changed.
  bool on_rtt(Time now, Duration rtt);

  double bytes_per_second() const { return rate_; }
  Duration rtt() const { return min_rtt_ + slack_; }
  double window() const { return 1.5 * rate_ * to_seconds(rtt()) + floor_; }

 private:
  void end_round(Duration elapsed);

  double rate_;
  Duration min_rtt_;
  Duration max_slack_;
  Duration slack_;
  Time round_start_;
  Time round_first_sent_;
  Duration round_min_rtt_ = kNever;
  uint64_t delivered_ = 0;
  uint64_t congested_ = 0;
  uint32_t floor_;
  bool window_limited_ = false;
};

}  // namespace mrc::transport
