#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "softmrc/group.hpp"

namespace mrc::group {

// In the order of the enumerations.
constexpr std::array<std::string_view, 12> kTypeNames{"int8",    "uint8",    "int16",   "uint16",
                                                      "int32",   "uint32",   "int64",   "uint64",
                                                      "float16", "bfloat16", "float32", "float64"};
constexpr std::array<std::string_view, 8> kReductionNames{"sum", "avg", "prod", "min",
                                                          "max", "and", "or",   "xor"};

constexpr bool is_float(DataType type) { return type >= DataType::float16; }
constexpr size_t size_of(DataType type) {
  if (!is_float(type)) return size_t{1} << (static_cast<unsigned>(type) / 2);
  return type == DataType::float64 ? 8 : type == DataType::float32 ? 4 : 2;
}

// out[i] = a[i] combined with b[i], rounded once to the nearest even. `out` may be `a`, and nothing need be
// aligned. An average is their sum over `ranks`, and so is for the last step; those before it are sums.
using Kernel = void (*)(std::byte* out, const std::byte* a, const std::byte* b, size_t count, uint32_t ranks);

// All give the same bits, but for which NaN a NaN is.
enum class Instructions : uint8_t { portable, best };

// Null for bit operations on floats.
Kernel find_kernel(DataType type, Reduction reduction, Instructions instructions = Instructions::best);

// The kernels of one collective.
class Reducer {
 public:
  Reducer(DataType type, Reduction reduction, uint32_t ranks)
      : early_(find_kernel(type, reduction == Reduction::average ? Reduction::sum : reduction)),
        last_(find_kernel(type, reduction)),
        ranks_(ranks) {}

  // Rounds in the default way, whatever the calling thread has set.
  void operator()(std::byte* out, const std::byte* a, const std::byte* b, size_t count, bool is_last) const;

 private:
  Kernel early_;
  Kernel last_;
  uint32_t ranks_;
};

}  // namespace mrc::group
