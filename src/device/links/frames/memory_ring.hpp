#pragma once

// Frames from one thread to another, which may be in another process. Neither end believes what it
// reads there: a hostile peer can garble its own frames and no more.

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "base/core/ring.hpp"

namespace mrc::device {

// As it lies in shared memory. All zeros is an empty ring.
struct MemoryRing {
  static constexpr uint32_t kEntries = 8192;
  static constexpr uint32_t kBlockSize = 32 << 10;
  static constexpr uint32_t kBlocks = 256;
  static constexpr uint32_t kCacheLine = 64;

  // Both count frames, and wrap.
  alignas(kCacheLine) std::atomic<uint32_t> written;
  alignas(kCacheLine) std::atomic<uint32_t> released;
  // A frame's offset into `bytes`, then its size.
  alignas(kCacheLine) std::array<std::atomic<uint64_t>, kEntries> entries;
  alignas(kCacheLine) std::array<uint8_t, size_t{kBlocks} * kBlockSize> bytes;
};

// Packs frames into blocks and reuses the block that was freed last. So the memory that it touches,
// and keeps in the cache, is only as large as the backlog.
class RingWriter {
 public:
  RingWriter(MemoryRing& ring, uint32_t largest_frame);

  std::span<uint8_t> reserve();
  void commit(size_t size);
  // Shows the reader what was committed. Returns whether there was any.
  bool publish();

  // In frames of the largest size.
  static uint32_t capacity(uint32_t largest_frame);

 private:
  struct FullBlock {
    uint32_t start;
    uint32_t free_at;  // the value of `released` that frees it
  };

  void reclaim();

  MemoryRing& ring_;
  uint32_t largest_frame_;
  uint32_t committed_ = 0;
  uint32_t published_ = 0;
  uint32_t released_ = 0;
  uint32_t block_ = 0;
  uint32_t used_ = 0;
  Ring<FullBlock> full_;
  std::vector<uint32_t> free_;
};

class RingReader {
 public:
  RingReader(MemoryRing& ring, uint32_t largest_frame) : ring_(ring), largest_frame_(largest_frame) {}

  // Releases the last call's frames first.
  size_t read(std::span<std::span<const uint8_t>> out);
  void release();
  bool empty() const { return waiting() == 0; }

 private:
  uint32_t waiting() const;

  MemoryRing& ring_;
  uint32_t largest_frame_;
  uint32_t taken_ = 0;
  uint32_t released_ = 0;
};

}  // namespace mrc::device
