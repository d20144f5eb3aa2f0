#pragma once

#include <cstdint>
#include <limits>
#include <memory>

#include "base/core/random.hpp"
#include "protocol/engine/config.hpp"
#include "protocol/engine/congestion/capacity.hpp"
#include "protocol/engine/congestion/nscc.hpp"

namespace mrc::engine {

struct RttSample {
  Duration value{};
  // Otherwise the packet was resent more than once, and only its EV ties the answer to the last attempt.
  bool certain = true;
};

// Decides when a QP may send: the bytes in flight against NSCC's window, and a time for the next
// packet. That time matters below NSCC's smallest window of one packet a round trip, and where the
// rate is measured, because there the port may be far faster than the path.
class Congestion {
 public:
  Congestion(Time now, const QpConfig& qp, const NicConfig& nic);

  bool window_open() const { return int64_t{in_flight_} + nscc_.parameters().mtu <= window(); }
  Time next_send() const { return next_send_; }

  void on_sent(Time now, uint32_t size, Random& random) {
    in_flight_ += static_cast<int32_t>(size);
    if (capacity_ || is_fractional()) pace(now, size, random);
  }

  // Returns false for a SACK that is older than one already seen.
  bool on_sack(Time now, const wire::Sack& sack, std::optional<RttSample> rtt);
  void on_nack(Time now, uint32_t size, Time sent, std::optional<Duration> rtt, bool trimmed);
  // For every trim NACK, even one that repeats another.
  void on_trim_reported(bool last_hop);
  // `amid_traffic`: other packets got through, so this was no outage.
  void on_loss(Time now, uint32_t size, Time sent, bool amid_traffic);
  // A packet that was written off has arrived after all, and the peer's byte count includes it.
  void on_found(uint32_t size) { in_flight_ += static_cast<int32_t>(size); }
  // Every packet is confirmed or written off. The SACK that counts the last bytes may be late or lost.
  void on_nothing_in_flight();
  // The peer's count is up to date and nothing is in flight, so what remains is an error of accounting.
  void on_all_counted();
  // For what else shows how long a round trip takes at most: a probe's answer, a NACK or a loss.
  void bound_wait(Time now, Duration round_trip);
  void on_pause(Duration pause);
  void retune() { nscc_.retune(parameters()); }

  uint32_t window() const { return std::min(nscc_.window(), drain_window_); }
  int32_t in_flight() const { return in_flight_; }
  unsigned trims_in_a_row() const { return trims_in_a_row_; }  // since anything was delivered
  // What a mark says of its path beside the others. `rtt` is the marked packet's, if that is known.
  enum class Verdict : uint8_t { like_the_rest, worse, far_worse };
  Verdict judge_mark(std::optional<Duration> rtt) const;
  bool marks_are_stale() const;
  Duration gap() const;
  double packets_a_round_trip() const {
    return is_fractional() ? fractional_ : static_cast<double>(nscc_.window()) / nscc_.parameters().mtu;
  }
  double bytes_per_second() const {
    return capacity_ ? capacity_->bytes_per_second() : qp_.congestion.line_rate / 8;
  }
  size_t heap_bytes() const { return capacity_ ? sizeof(Capacity) : 0; }

 private:
  static constexpr uint32_t kNoLimit = std::numeric_limits<uint32_t>::max();

  NsccParameters parameters() const;
  bool is_fractional() const { return fractional_ != 0; }
  void pace(Time now, uint32_t size, Random& random);
  uint32_t credit(uint32_t received_units);
  Duration without_skew(Duration rtt);
  unsigned evs() const;
  void infer_mark(Feedback& feedback);

  void set_fractional(double packets);
  void slow_down(Time now, Time sent, double factor);
  void follow_delay(Time now, const Feedback& feedback, Duration rtt);

  const QpConfig& qp_;
  std::unique_ptr<Capacity> capacity_;  // only where the rate is measured
  Nscc nscc_;
  Duration pacing_credit_;
  Duration mean_rtt_;
  Duration last_rtt_ = kNever;
  Time slowed_{};
  Time next_send_{};
  int32_t in_flight_ = 0;  // the peer rounds its count up, so this can be slightly negative
  uint32_t drain_window_ = kNoLimit;
  uint32_t credited_early_ = 0;
  uint32_t received_units_ = 0;
  float fractional_ = 0;  // packets a round trip while NSCC is set aside, or 0
  float mark_share_ = 0;
  uint8_t trims_in_a_row_ = 0;
  bool last_hop_queued_ = false;  // from a trim there until the delay is gone
};

}  // namespace mrc::engine
