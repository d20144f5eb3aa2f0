#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "protocol/engine/congestion/controller.hpp"

namespace mrc::engine {

// Swift's fabric window (Kumar et al., SIGCOMM 2020): additive increase below a target delay, and a decrease
// in proportion to the excess, once a round trip. It ignores ECN, and takes a trim for a loss.
//
// The paper leaves its targets to the operator. Here the base target is a quarter of a base RTT of queueing,
// and flow scaling adds up to three quarters more, which is when a trimming switch's queue is full.
class Swift : public Controller {
 public:
  static constexpr std::string_view kName = "swift";

  Swift(Time /*now*/, const Pipe& pipe)
      : pipe_(pipe), packets_(most()), base_rtt_(pipe.base_rtt), rtt_(pipe.base_rtt) {}

  void retune(const Pipe& pipe) {
    const bool at_most = packets_ >= most();
    pipe_ = pipe;
    base_rtt_ = pipe.base_rtt;
    set(at_most ? most() : packets_);
  }

  double window() const { return packets_ * pipe_.mtu; }
  Duration gap() const {
    return packets_ < 1 ? scaled(std::min(rtt_, 2 * pipe_.base_rtt), 1 / packets_) : Duration::zero();
  }

  void on_feedback(Time now, const Feedback& feedback, int32_t /*in_flight*/) {
    if (!feedback.has_rtt()) return;
    rtt_ = feedback.rtt;
    if (feedback.certain) base_rtt_ = std::min(base_rtt_, rtt_);
    const double delay = to_seconds(rtt_);
    const double target = target_seconds();
    if (feedback.penalty > 0) {
      decrease(now, feedback.penalty / 128.0);  // in place of the paper's endpoint window
    } else if (delay < target) {
      set(packets_ + kIncrease / std::max(packets_, 1.0) * feedback.delivered / pipe_.mtu);
    } else {
      decrease(now, kBeta * (delay - target) / delay);
    }
  }

  void on_loss(Time now, const Loss& /*loss*/, int32_t /*in_flight*/) { decrease(now, kMaxDecrease); }

 private:
  static constexpr double kIncrease = 1;  // packets a round trip
  static constexpr double kBeta = 0.8;
  static constexpr double kMaxDecrease = 0.5;
  static constexpr double kLeast = 1.0 / 32;  // the paper's 0.001 would silence a QP for a thousand RTTs
  // The windows, in packets, between which flow scaling moves the target.
  static constexpr double kScalingMin = 0.1;
  static constexpr double kScalingMax = 100;

  double most() const { return std::max(pipe_.max_window / pipe_.mtu, 1.0); }
  void set(double packets) { packets_ = std::clamp(packets, kLeast, most()); }

  double target_seconds() const {
    const double scaling = (1 / std::sqrt(packets_) - 1 / std::sqrt(kScalingMax)) /
                           (1 / std::sqrt(kScalingMin) - 1 / std::sqrt(kScalingMax));
    return to_seconds(base_rtt_) + to_seconds(pipe_.base_rtt) * (0.25 + 0.75 * std::clamp(scaling, 0.0, 1.0));
  }

  void decrease(Time now, double share) {
    if (now - decreased_ < rtt_) return;
    set(packets_ * (1 - std::min(share, kMaxDecrease)));
    decreased_ = now;
  }

  Pipe pipe_;
  double packets_;
  Duration base_rtt_;
  Duration rtt_;
  Time decreased_{};
};

}  // namespace mrc::engine
