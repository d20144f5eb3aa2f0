#pragma once

#include <algorithm>

#include "transport/config.hpp"

namespace mrc::transport {

// The standard's timer, one for each QP. It is the last resort, and what ends a dead connection.
class RetryTimer {
 public:
  explicit RetryTimer(const RetryConfig& config) : config_(config) {}

  Time deadline() const {
    const int doublings = std::max(expiries_ - config_.linear, 0);
    return started_ + Duration{int64_t{1024} << std::min(config_.timeout + doublings, 24)};
  }

  void restart(Time now) { started_ = now; }
  void reset(Time now) {
    started_ = now;
    expiries_ = 0;
  }

  // Returns false if the retries are used up.
  bool expire(Time now) {
    if (!allows_another(expiries_)) return false;
    expiries_ = std::min(expiries_ + 1, 64);
    started_ = now;
    return true;
  }

  bool allows_another(unsigned resends) const {
    return config_.exponential == RetryConfig::kForever ||
           resends < unsigned{config_.linear} + config_.exponential;
  }

 private:
  Time started_{};
  int expiries_ = 0;
  RetryConfig config_;
};

}  // namespace mrc::transport
