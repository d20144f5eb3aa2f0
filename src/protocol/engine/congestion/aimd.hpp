#pragma once

#include <algorithm>
#include <string_view>

#include "protocol/engine/congestion/controller.hpp"

namespace mrc::engine {

// TCP Reno's law: a packet more each round trip, and half after a mark or a loss.
class Aimd : public Controller {
 public:
  static constexpr std::string_view kName = "aimd";

  Aimd(Time /*now*/, const Pipe& pipe) : pipe_(pipe), window_(pipe.max_window) {}
  void retune(const Pipe& pipe) { pipe_ = pipe; }
  double window() const { return std::min(window_, pipe_.max_window); }

  void on_feedback(Time now, const Feedback& feedback, int32_t /*in_flight*/) {
    if (feedback.marked && feedback.has_rtt()) return halve(now, now - feedback.rtt);
    window_ = window() + pipe_.mtu * (feedback.delivered / window());
  }
  void on_loss(Time now, const Loss& loss, int32_t /*in_flight*/) { halve(now, loss.sent); }

 private:
  void halve(Time now, Time sent) {
    if (sent < halved_) return;  // once for each window
    window_ = std::max<double>(window() / 2, pipe_.mtu);
    halved_ = now;
  }

  Pipe pipe_;
  double window_;
  Time halved_{};
};

}  // namespace mrc::engine
