#pragma once

// Ultra Ethernet's network-signal congestion control: one window over all paths, moved by delay,
// ECN and trims. Sizes are nominal bytes. It knows nothing of PSNs or paths.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string_view>

#include "protocol/engine/congestion/controller.hpp"

namespace mrc::engine {

struct NsccParameters {
  // The standard's defaults for a path. `mtu` is a full packet's nominal size.
  static NsccParameters derive(double bits_per_second, Duration base_rtt, uint32_t mtu, bool trimming);
  static NsccParameters of(const Pipe& pipe);

  Duration base_rtt{};
  Duration target_delay{};
  Duration adjust_period{};
  Duration quick_adapt_delay = kNever;  // qa_threshold
  float max_window = 0;
  float line_rate = 0;      // bytes per ns; with it, max_window follows a shorter RTT down
  float alpha = 0;          // bytes per ns
  float fair_increase = 0;  // fi
  float fast_increase = 0;  // fi_scale
  float eta = 0;
  float gamma = 0.8F;
  float max_decrease = 0.5F;  // max_md_jump
  uint32_t adjust_bytes = 0;
  uint32_t mtu = 0;
  uint8_t quick_adapt_gate = 3;
  bool quick_adapt = true;
};

class Nscc : public Controller {
 public:
  static constexpr std::string_view kName = "nscc";

  Nscc(Time now, const NsccParameters& parameters);
  Nscc(Time now, const Pipe& pipe) : Nscc(now, NsccParameters::of(pipe)) {}
  // A window that was at its maximum moves with it.
  void retune(const Pipe& pipe);

  void on_feedback(Time now, const Feedback& feedback, int32_t in_flight);
  void on_loss(Time now, const Loss& loss, int32_t in_flight);
  void on_nack_rtt(Duration rtt) { on_rtt(rtt); }

  double window() const { return std::floor(window_); }
  uint32_t max_window() const { return static_cast<uint32_t>(max_window_); }
  static size_t heap_bytes() { return sizeof(NsccParameters); }
  Duration base_rtt() const { return base_rtt_; }

 private:
  void set_window(double bytes) { window_ = std::clamp<double>(bytes, parameters_->mtu, max_window_); }
  void on_rtt(Duration rtt);
  void apply_penalty(const Feedback& feedback, int32_t in_flight);
  void average_in(Duration delay);
  bool quick_adapt(Time now, bool marked, bool distressed, int32_t in_flight);
  void increase(uint32_t delivered, Duration delay);
  void decrease(Time now);
  void adjust(Time now);

  std::unique_ptr<NsccParameters> parameters_;  // apart, so that QPs with other controllers stay small
  double max_window_;
  double window_;
  double saved_window_ = 0;
  double pending_increase_ = 0;
  double average_delay_ns_ = 0;
  Duration base_rtt_;
  Time last_adjust_;
  Time last_decrease_;
  Time period_end_ = kNever;  // of quick adapt's measurement
  int64_t achieved_ = 0;
  int64_t ignored_ = 0;
  int64_t received_ = 0;
  int64_t undelayed_ = 0;  // delivered in a row without queueing
  int32_t to_ignore_ = 0;
  bool fast_ = false;
  bool adapt_due_ = false;
};

}  // namespace mrc::engine
