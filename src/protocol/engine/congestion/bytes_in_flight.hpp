#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "protocol/engine/types.hpp"

namespace mrc::engine {

// The nominal bytes that a QP has in the network. They leave it by the peer's running count, in units of 256,
// or when their packet is written off.
class BytesInFlight {
 public:
  // The peer rounds its count up, so this can be slightly negative.
  int32_t count() const { return count_; }

  // Also for a packet that was written off and has arrived after all, since the peer's count includes it.
  void add(uint32_t size) { count_ += static_cast<int32_t>(size); }
  void write_off(uint32_t size) { count_ -= static_cast<int32_t>(size); }

  // Returns the bytes that the peer's count has newly reported.
  uint32_t credit(uint32_t received_units) {
    const int32_t units = wire::distance24(received_units_, received_units);
    if (units <= 0) return 0;
    received_units_ = received_units;
    const uint32_t bytes = static_cast<uint32_t>(units) * 256;
    const uint32_t early = std::min(bytes, credited_early_);
    credited_early_ -= early;
    // The bound only stops a lying peer from overflowing the count.
    count_ = static_cast<int32_t>(std::max<int64_t>(int64_t{count_} - (bytes - early), -(1 << 30)));
    return bytes;
  }
  bool is_latest(uint32_t received_units) const { return received_units == received_units_; }

  // Every packet is confirmed or written off. The SACK that counts the last bytes may be late or lost.
  void on_nothing_in_flight() {
    if (count_ > 0) credited_early_ += static_cast<uint32_t>(std::exchange(count_, 0));
  }

  // The peer's count is up to date and nothing is in flight, so what remains is an error of accounting.
  void on_all_counted() {
    credited_early_ = 0;
    if (count_ > 0 || count_ <= -256) count_ = 0;
  }

 private:
  int32_t count_ = 0;
  uint32_t credited_early_ = 0;
  uint32_t received_units_ = 0;
};

}  // namespace mrc::engine
