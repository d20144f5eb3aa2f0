#include "tools/perf/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "base/core/random.hpp"
#include "base/core/units.hpp"
#include "softmrc/error.hpp"

namespace mrc::perf {
namespace {

constexpr uint64_t kLargeBufferBytes = uint64_t{64} << 20;
constexpr uint64_t kMaxSlots = kLargeBufferBytes / 4096;

using Block = std::array<uint64_t, 512>;

// No word repeats, so a misplaced packet shows; no byte is zero, so a missing one does.
Block pattern_at(uint64_t offset) {
  Block block;
  uint64_t index = offset / sizeof(uint64_t);
  for (uint64_t& word : block) word = mix(++index) | 0x0101010101010101;
  return block;
}

}  // namespace

Slots::Slots(uint64_t write_size)
    : write_size_(write_size),
      count_(std::clamp<uint64_t>(kLargeBufferBytes / std::max<uint64_t>(write_size, 1), 1, kMaxSlots)) {}

uint64_t Slots::bytes_covered_by(uint64_t writes) const { return std::min(writes, count_) * write_size_; }

std::vector<std::byte> make_target(uint64_t size) {
  try {
    return std::vector<std::byte>(size);
  } catch (const std::bad_alloc&) {
    throw Error(fmt::format("there is no memory for a buffer of {}", format_size(size)));
  }
}

std::vector<std::byte> make_source(uint64_t size) {
  std::vector<std::byte> source = make_target(size);
  for (uint64_t offset = 0; offset < size; offset += sizeof(Block)) {
    std::memcpy(&source[offset], pattern_at(offset).data(), std::min(sizeof(Block), size - offset));
  }
  return source;
}

bool holds_pattern(std::span<const std::byte> target, uint64_t written) {
  if (written > target.size()) return false;
  const auto matches = [&](uint64_t offset, uint64_t end, const Block& block) {
    return std::memcmp(&target[offset], block.data(), std::min(sizeof block, end - offset)) == 0;
  };
  for (uint64_t offset = 0; offset < written; offset += sizeof(Block)) {
    if (!matches(offset, written, pattern_at(offset))) return false;
  }
  static constexpr Block kZeros{};
  for (uint64_t offset = written; offset < target.size(); offset += sizeof(Block)) {
    if (!matches(offset, target.size(), kZeros)) return false;
  }
  return true;
}

}  // namespace mrc::perf
