#include "device/links/frames/memory_ring.hpp"

#include <algorithm>

#include "base/core/check.hpp"

namespace mrc::device {
namespace {

constexpr uint32_t padded(uint32_t size) {
  return (size + MemoryRing::kCacheLine - 1) & ~(MemoryRing::kCacheLine - 1);
}

}  // namespace

RingWriter::RingWriter(MemoryRing& ring, uint32_t largest_frame)
    : ring_(ring), largest_frame_(largest_frame) {
  MRC_CHECK(largest_frame <= MemoryRing::kBlockSize);
  for (uint32_t block = MemoryRing::kBlocks - 1; block > 0; --block)
    free_.push_back(block * MemoryRing::kBlockSize);
}

uint32_t RingWriter::capacity(uint32_t largest_frame) {
  // The oldest block may be held by a single frame.
  const uint32_t frames = (MemoryRing::kBlocks - 1) * (MemoryRing::kBlockSize / padded(largest_frame));
  return std::min(frames, MemoryRing::kEntries);
}

std::span<uint8_t> RingWriter::reserve() {
  const bool block_is_full = used_ + largest_frame_ > MemoryRing::kBlockSize;
  if (block_is_full || committed_ - released_ == MemoryRing::kEntries) reclaim();
  if (committed_ - released_ == MemoryRing::kEntries) return {};
  if (block_is_full) {
    if (free_.empty()) return {};
    full_.push_back({block_, committed_});
    block_ = free_.back();
    free_.pop_back();
    used_ = 0;
  }
  return {&ring_.bytes[block_ + used_], largest_frame_};
}

void RingWriter::commit(size_t size) {
  MRC_CHECK(size <= largest_frame_);
  ring_.entries[committed_++ % MemoryRing::kEntries].store(uint64_t{block_ + used_} << 32 | size,
                                                           std::memory_order_relaxed);
  used_ += padded(static_cast<uint32_t>(size));
}

bool RingWriter::publish() {
  if (published_ == committed_) return false;
  // Sequentially consistent, because a look at whether the reader sleeps follows.
  ring_.written.store(published_ = committed_);
  return true;
}

void RingWriter::reclaim() {
  const uint32_t claimed = ring_.released.load(std::memory_order_acquire);
  if (claimed - released_ > published_ - released_) return;
  released_ = claimed;
  for (; !full_.empty() && static_cast<int32_t>(released_ - full_.front().free_at) >= 0; full_.pop_front())
    free_.push_back(full_.front().start);
}

uint32_t RingReader::waiting() const {
  const uint32_t claimed = ring_.written.load() - taken_;
  return claimed <= MemoryRing::kEntries ? claimed : 0;
}

size_t RingReader::read(std::span<std::span<const uint8_t>> out) {
  release();
  size_t count = 0;
  for (uint32_t left = waiting(); left > 0 && count < out.size(); --left) {
    const uint64_t entry = ring_.entries[taken_++ % MemoryRing::kEntries].load(std::memory_order_relaxed);
    const uint64_t offset = entry >> 32;
    const auto size = static_cast<uint32_t>(entry);
    if (size == 0 || size > largest_frame_ || offset + size > ring_.bytes.size()) continue;
    __builtin_prefetch(&ring_.bytes[offset]);
    out[count++] = {&ring_.bytes[offset], size};
  }
  return count;
}

void RingReader::release() {
  if (released_ != taken_) ring_.released.store(released_ = taken_, std::memory_order_release);
}

}  // namespace mrc::device
