#pragma once

// Receiver-not-ready retry, as InfiniBand's RC has it and MRC does not.

#include <algorithm>

#include "protocol/engine/config.hpp"

namespace mrc::engine {

// An RNR NAK's syndrome is 001, then five bits that say how long to wait.
constexpr wire::Syndrome rnr_nak(uint8_t timer) { return static_cast<wire::Syndrome>(0x20 | timer); }
constexpr bool is_rnr_nak(wire::Syndrome syndrome) { return static_cast<uint8_t>(syndrome) >> 5 == 1; }

// 10, 20, 30, 40, 60, 80, 120 us and so on, with 0 for the longest.
constexpr Duration rnr_delay(wire::Syndrome nak) {
  const int timer = ((static_cast<int>(nak) - 1) & 31) + 1;
  return (timer % 2 == 0 || timer == 1 ? 10us : 15us) * (1 << timer / 2);
}
static_assert(rnr_delay(rnr_nak(1)) == 10us && rnr_delay(rnr_nak(12)) == 640us &&
              rnr_delay(rnr_nak(31)) == 491'520us && rnr_delay(rnr_nak(0)) == 655'360us);

// A requester's retries of the packet at the peer's in-order point.
class RnrTimer {
 public:
  bool is_waiting() const { return deadline_ != kNever; }
  bool has_retried() const { return retries_ != 0; }
  Time deadline() const { return deadline_; }

  // Returns false if the retries are used up.
  bool start(Time deadline, uint8_t limit) {
    if (limit != RcConfig::kRetryForever && retries_ >= limit) return false;
    retries_ = std::min<uint8_t>(retries_ + 1, RcConfig::kRetryForever);
    deadline_ = deadline;
    return true;
  }
  void expire() { deadline_ = kNever; }

 private:
  Time deadline_ = kNever;
  uint8_t retries_ = 0;
};

}  // namespace mrc::engine
