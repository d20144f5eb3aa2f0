#pragma once

// What a program has asked for, checked before anything is sent.

#include <string>
#include <vector>

#include "api/collectives/reduction.hpp"
#include "base/core/time.hpp"

namespace mrc::group {

enum class Kind : uint8_t {
  all_reduce,
  reduce,
  reduce_scatter,
  all_gather,
  broadcast,
  gather,
  scatter,
  all_to_all,
  barrier,
};

constexpr std::array<std::string_view, 9> kKindNames{"all-reduce", "reduce",     "reduce-scatter",
                                                     "all-gather", "broadcast",  "gather",
                                                     "scatter",    "all-to-all", "barrier"};

constexpr bool reduces(Kind kind) { return kind <= Kind::reduce_scatter; }
constexpr bool has_root(Kind kind) {
  return kind == Kind::reduce || (kind >= Kind::broadcast && kind <= Kind::scatter);
}

// The part of a collective that must be the same on every rank.
struct Signature {
  Kind kind = Kind::barrier;
  DataType type = DataType::uint8;
  Reduction reduction = Reduction::sum;
  uint32_t root = 0;
  uint64_t count = 0;

  uint64_t bytes() const { return count * size_of(type); }
  bool is_well_formed(uint32_t ranks) const;
  bool operator==(const Signature&) const = default;
};

struct Call {
  Signature signature;
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  std::vector<uint64_t> input_counts;  // of an all-to-all
  std::vector<uint64_t> output_counts;
};

struct Extent {
  uint64_t input = 0;
  uint64_t output = 0;
};

// The bytes that a rank's call reads and writes.
Extent extent_of(const Call& call, uint32_t rank, uint32_t ranks);

// One end of a send or a receive.
struct Message {
  std::byte* data = nullptr;
  uint64_t count = 0;
  DataType type = DataType::uint8;
  int peer = 0;
  int64_t tag = 0;
  int* sender = nullptr;

  std::span<std::byte> bytes() const { return {data, count * size_of(type)}; }
};

// The time that an operation has.
struct Allowance {
  Duration timeout{};
  Time start{};

  bool is_spent(Time now) const { return now - start >= timeout; }
};

// These throw BadInput.
void check(const Call& call, uint32_t rank, uint32_t ranks);
void check(const Message& message, uint32_t ranks, bool receives);
Duration checked_timeout(std::chrono::milliseconds timeout);

// "1000 float32"
std::string describe_elements(uint64_t count, DataType type);

}  // namespace mrc::group
