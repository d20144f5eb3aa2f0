#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

namespace mrc::lab {

// A frame inside the fabric. Switches and queues pass this around, and the bytes stay where they are.
struct PooledFrame {
  uint8_t* data = nullptr;
  uint16_t size = 0;
  uint8_t size_class = 0;

  std::span<uint8_t> bytes() const { return {data, size}; }
};

// Slots of two sizes, for acknowledgements and for data. The one freed last is used next, while it is
// still in the cache. It grows to the most frames that were ever in flight.
class FramePool {
 public:
  explicit FramePool(uint32_t largest_frame) : classes_{{{kSmallSlot}, {(largest_frame + 63) & ~63U}}} {}

  // The result has no data if the frame is too large or the pool has reached its limit.
  PooledFrame copy(std::span<const uint8_t> frame) {
    const uint8_t size_class = frame.size() > kSmallSlot ? 1 : 0;
    SizeClass& slots = classes_[size_class];
    if (frame.size() > slots.slot_size || (slots.free.empty() && !grow(slots))) return {};
    uint8_t* data = slots.free.back();
    slots.free.pop_back();
    std::memcpy(data, frame.data(), frame.size());
    return {data, static_cast<uint16_t>(frame.size()), size_class};
  }

  void release(PooledFrame frame) { classes_[frame.size_class].free.push_back(frame.data); }

 private:
  static constexpr uint32_t kSmallSlot = 256;
  static constexpr size_t kChunkSize = 256 << 10;
  static constexpr size_t kLimit = size_t{1} << 30;

  struct SizeClass {
    uint32_t slot_size;
    std::vector<uint8_t*> free;
  };
  struct alignas(64) Chunk {
    std::array<uint8_t, kChunkSize> bytes;
  };

  bool grow(SizeClass& slots) {
    if (chunks_.size() == kLimit / kChunkSize) return false;
    Chunk& chunk = *chunks_.emplace_back(std::make_unique_for_overwrite<Chunk>());
    for (size_t at = 0; at + slots.slot_size <= kChunkSize; at += slots.slot_size)
      slots.free.push_back(&chunk.bytes[at]);
    return true;
  }

  std::array<SizeClass, 2> classes_;
  std::vector<std::unique_ptr<Chunk>> chunks_;
};

}  // namespace mrc::lab
