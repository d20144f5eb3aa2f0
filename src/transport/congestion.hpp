#pragma once

#include <cstdint>
#include <memory>

#include "base/random.hpp"
#include "transport/capacity.hpp"
#include "transport/config.hpp"
#include "transport/nscc.hpp"

namespace mrc::transport {

// Decides when a QP may send: the bytes in flight against NSCC's window, and below NSCC's smallest
// window of one packet a round trip, a gap between packets.
class Congestion {
 public:
  Congestion(Time now, const QpConfig& qp, const NicConfig& nic);

  bool window_open() const { return int64_t{in_flight_} + nscc_.parameters().mtu <= nscc_.window(); }
  Time next_send() const { return next_send_; }

  void on_sent(Time now, uint32_t size, Random& random) {
    in_flight_ += static_cast<int32_t>(size);
    // Uneven gaps keep the senders of an incast from moving in step.
    if (gap_ != Duration::zero()) next_send_ = now + scaled(gap_, 0.5 + random.fraction());
    if (capacity_ && !window_open()) capacity_->on_window_full();
  }

  // Returns false for a SACK that is older than one already seen.
  bool on_sack(Time now, const wire::Sack& sack, std::optional<Duration> rtt);
  void on_nack(Time now, uint32_t size, Time sent, std::optional<Duration> rtt, bool trimmed);
  // `amid_traffic`: other packets got through, so this was no outage.
  void on_loss(Time now, uint32_t size, Time sent, bool amid_traffic);
  // A packet that was written off has arrived after all, and the peer's byte count includes it.
  void on_found(uint32_t size) { in_flight_ += static_cast<int32_t>(size); }
  // The peer has confirmed everything, so whatever is still counted is an error of accounting.
  void on_all_delivered() { in_flight_ = 0; }
  void on_pause(Duration pause);

  uint32_t window() const { return nscc_.window(); }
  int32_t in_flight() const { return in_flight_; }
  Duration gap() const { return gap_; }
  double bytes_per_second() const {
    return capacity_ ? capacity_->bytes_per_second() : qp_.congestion.line_rate / 8;
  }
  size_t heap_bytes() const { return capacity_ ? sizeof(Capacity) : 0; }

 private:
  NsccParameters parameters() const;
  void slow_down(Time now, Time sent);
  void speed_up(Duration rtt);

  const QpConfig& qp_;
  std::unique_ptr<Capacity> capacity_;  // only where the rate is measured
  Nscc nscc_;
  Duration gap_{};
  Time gap_changed_{};
  Time next_send_{};
  int32_t in_flight_ = 0;  // the peer rounds its count up, so this can be slightly negative
  uint32_t received_units_ = 0;
};

}  // namespace mrc::transport
