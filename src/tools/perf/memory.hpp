#pragma once

// Successive writes walk through the slots of a buffer, each from the source to the same offset of
// the peer's target. Writes that overlap thus carry the same bytes, and may land in any order.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace mrc::perf {

class Slots {
 public:
  // Writes of 4 KiB and more cover 64 MiB, which no cache holds.
  explicit Slots(uint64_t write_size);

  uint64_t write_size() const { return write_size_; }
  uint64_t total_bytes() const { return count_ * write_size_; }
  uint64_t bytes_covered_by(uint64_t writes) const;

  uint64_t next_offset() {
    const uint64_t offset = offset_;
    offset_ += write_size_;
    if (offset_ == total_bytes()) offset_ = 0;
    return offset;
  }

 private:
  uint64_t write_size_;
  uint64_t count_;
  uint64_t offset_ = 0;
};

// Both buffers have every page touched, so that none faults while the clock runs.
std::vector<std::byte> make_source(uint64_t size);
std::vector<std::byte> make_target(uint64_t size);

// Whether the first `written` bytes are the source's and the others are still zero.
bool holds_pattern(std::span<const std::byte> target, uint64_t written);

}  // namespace mrc::perf
