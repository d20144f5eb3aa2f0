#include "tools/perf/operands.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/core/random.hpp"

namespace mrc::perf {
namespace {

// A prime, so that no packet or chunk can be mistaken for another.
constexpr uint32_t kOperandPeriod = 4099;

// For 0 and for positive numbers of normal size. It shares nothing with the kernels that it checks.
uint64_t short_float_bits(double value, int fraction_bits, int bias) {
  if (value == 0) return 0;
  const int exponent = std::ilogb(value);
  const auto digits = static_cast<uint64_t>(std::nearbyint(std::ldexp(value, fraction_bits - exponent)));
  return (static_cast<uint64_t>(exponent + bias - 1) << fraction_bits) + digits;
}

uint64_t element_bits(double value, DataType type) {
  switch (type) {
    case DataType::float16: return short_float_bits(value, 10, 15);
    case DataType::bfloat16: return short_float_bits(value, 7, 127);
    case DataType::float32: return std::bit_cast<uint32_t>(static_cast<float>(value));
    case DataType::float64: return std::bit_cast<uint64_t>(value);
    default: return static_cast<uint64_t>(value);
  }
}

}  // namespace

// Nothing may pass 127. So in a large group the ranks take turns to add to a sum, or to multiply a product.
int64_t Operands::operand(uint32_t rank, uint32_t index) const {
  const auto noise = static_cast<int64_t>(mix(uint64_t{rank} * kOperandPeriod + index + 1) >> 1);
  const auto has_turn = [&](uint32_t at_once) { return (rank + index) % ((ranks_ - 1) / at_once + 1) == 0; };
  if (reduction_ == Reduction::product) return has_turn(4) ? 1 + noise % 3 : 1;
  if (reduction_ <= Reduction::average) return has_turn(8) ? 1 + noise % 15 : 0;
  return noise % 128;
}

double Operands::reduced(uint32_t index) const {
  int64_t result = operand(0, index);
  for (uint32_t rank = 1; rank < ranks_; ++rank) {
    const int64_t next = operand(rank, index);
    switch (reduction_) {
      case Reduction::sum:
      case Reduction::average: result += next; break;
      case Reduction::product: result *= next; break;
      case Reduction::min: result = std::min(result, next); break;
      case Reduction::max: result = std::max(result, next); break;
      case Reduction::bit_and: result &= next; break;
      case Reduction::bit_or: result |= next; break;
      case Reduction::bit_xor: result ^= next; break;
    }
  }
  return static_cast<double>(result) / (reduction_ == Reduction::average ? ranks_ : 1);
}

std::vector<std::byte> Operands::period(uint32_t rank, uint64_t first, size_t most_bytes) const {
  const size_t size = group::size_of(type_);
  std::vector<std::byte> bytes(std::min(kOperandPeriod * size, most_bytes));
  for (size_t at = 0; at < bytes.size(); at += size) {
    const auto index = static_cast<uint32_t>((first + at / size) % kOperandPeriod);
    const uint64_t bits =
        element_bits(rank == kReduced ? reduced(index) : static_cast<double>(operand(rank, index)), type_);
    std::memcpy(&bytes[at], &bits, size);
  }
  return bytes;
}

void Operands::fill(std::span<std::byte> memory, uint32_t rank) const {
  const std::vector<std::byte> pattern = period(rank, 0, memory.size());
  for (size_t at = 0; at < memory.size(); at += pattern.size())
    std::memcpy(&memory[at], pattern.data(), std::min(pattern.size(), memory.size() - at));
}

uint64_t Operands::count_wrong(std::span<const std::byte> memory, uint32_t rank, uint64_t first) const {
  const std::vector<std::byte> pattern = period(rank, first, memory.size());
  const size_t size = group::size_of(type_);
  uint64_t wrong = 0;
  for (size_t at = 0; at < memory.size(); at += pattern.size()) {
    const size_t length = std::min(pattern.size(), memory.size() - at);
    if (std::memcmp(&memory[at], pattern.data(), length) == 0) continue;
    for (size_t inner = 0; inner < length; inner += size)
      wrong += std::memcmp(&memory[at + inner], &pattern[inner], size) != 0 ? 1 : 0;
  }
  return wrong;
}

}  // namespace mrc::perf
