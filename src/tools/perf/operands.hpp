#pragma once

#include "tools/perf/collectives.hpp"

namespace mrc::perf {

// What ranks put into a collective, and what must come out. The values are small whole numbers, so that every
// type holds every partial result exactly and the order of reduction does not matter.
class Operands {
 public:
  // In place of a rank: the reduction over all of them.
  static constexpr uint32_t kReduced = UINT32_MAX;

  Operands(DataType type, Reduction reduction, uint32_t ranks)
      : type_(type), reduction_(reduction), ranks_(ranks) {}

  // A rank's input.
  void fill(std::span<std::byte> memory, uint32_t rank) const;
  // How many elements differ from that rank's input, from its element `first` on.
  uint64_t count_wrong(std::span<const std::byte> memory, uint32_t rank, uint64_t first) const;

 private:
  int64_t operand(uint32_t rank, uint32_t index) const;
  double reduced(uint32_t index) const;
  std::vector<std::byte> period(uint32_t rank, uint64_t first, size_t most_bytes) const;

  DataType type_;
  Reduction reduction_;
  uint32_t ranks_;
};

}  // namespace mrc::perf
