#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>

namespace mrc::fabric {

// When one direction of a link is free. It is kept to a fraction of a tick, so that rounding never adds up to
// a wrong rate.
template <class Ticks>
class LinkTime {
 public:
  // In bits a second.
  void set_rate(double rate) {
    const auto second = static_cast<double>(Ticks{std::chrono::seconds{1}}.count() << kFractionBits);
    byte_time_ = static_cast<uint64_t>(std::llround(std::min(8 * second / rate, kLongestByteTime)));
  }

  bool takes_no_time() const { return byte_time_ == 0; }
  Ticks free_at() const { return free_at_; }

  // The next frame starts no sooner.
  void idle_until(Ticks time) {
    if (free_at_ >= time) return;
    free_at_ = time;
    fraction_ = 0;
  }

  void occupy(uint32_t bytes) {
    const uint64_t time = bytes * byte_time_ + fraction_;
    free_at_ += Ticks{static_cast<typename Ticks::rep>(time >> kFractionBits)};
    fraction_ = static_cast<uint32_t>(time % (1U << kFractionBits));
  }

  // For up to 2^22 bytes, and so a little less exact.
  Ticks time_for(uint32_t bytes) const {
    constexpr int kBitsLost = 6;
    return Ticks{
        static_cast<typename Ticks::rep>((byte_time_ >> kBitsLost) * bytes >> (kFractionBits - kBitsLost))};
  }

 private:
  static constexpr int kFractionBits = 20;
  static constexpr double kLongestByteTime = 0x1p47;  // leaves 17 bits for a frame's size

  Ticks free_at_{};
  uint64_t byte_time_ = 0;
  uint32_t fraction_ = 0;
};

}  // namespace mrc::fabric
