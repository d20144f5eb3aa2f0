#pragma once

#include <algorithm>
#include <string_view>

#include "protocol/engine/congestion/controller.hpp"

namespace mrc::engine {

// The default controller. Each packet that arrives moves the window a little: up if it queued for less than a
// target, and down if for more, but never by more than a bound. So the window follows what most paths see,
// and the few that are slow are left to the balancer. docs/design/congestion.md has the reasons.
class MedianDelay : public Controller {
 public:
  static constexpr std::string_view kName = "default";

  MedianDelay(Time now, const Pipe& pipe);
  void retune(const Pipe& pipe);

  double window() const { return window_; }
  Duration gap() const;

  void on_feedback(Time now, const Feedback& feedback, int32_t in_flight);
  void on_loss(Time now, const Loss& loss, int32_t in_flight);
  void on_nack_rtt(Duration rtt) { base_rtt_ = std::min(base_rtt_, rtt); }

 private:
  void set(double window);
  double target() const;
  double kept_after(const Loss& loss) const;
  void follow_base_rtt(Duration rtt, double cut);
  void yield_to_receiver(const Feedback& feedback, int32_t in_flight);

  Pipe pipe_;
  double window_;
  double saved_window_ = 0;  // from before the receiver's back-pressure
  double unqueued_ = 0;      // bytes delivered in a row that met no queue
  Duration base_rtt_;
  Duration last_rtt_;
  // Since the delay was last under the target: the shortest RTT, and the shares of the window that were cut.
  Duration run_min_rtt_ = kNever;
  double run_cut_ = 0;
  Time last_cut_{};
  Time last_delivery_{};
  bool over_target_ = false;
  bool last_hop_full_ = false;  // by the latest trim
};

}  // namespace mrc::engine
