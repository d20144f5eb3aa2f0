#include "api/collectives/call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace mrc::group {
namespace {

// Times the most ranks and the largest element, it is still far from overflowing.
constexpr uint64_t kMaxCount = uint64_t{1} << 48;

bool exists(DataType type) { return static_cast<size_t>(type) < kTypeNames.size(); }
bool exists(Reduction reduction) { return static_cast<size_t>(reduction) < kReductionNames.size(); }

void check_elements(uint64_t count, DataType type) {
  if (!exists(type)) throw BadInput("there is no such data type");
  if (count > kMaxCount) throw BadInput(fmt::format("a count of {} is over the limit of 2^48", count));
}

void check_rank(std::string_view role, int rank, uint32_t ranks) {
  if (static_cast<uint32_t>(rank) >= ranks)
    throw BadInput(fmt::format("the {} is {}, but the group's ranks are 0 to {}", role, rank, ranks - 1));
}

void check_buffers(const Call& call, uint32_t rank, const Extent& extent) {
  if (call.input == nullptr && extent.input != 0) throw BadInput("the input is a null pointer");
  if (call.output == nullptr && extent.output != 0) throw BadInput("the output is a null pointer");
  const auto input = reinterpret_cast<uintptr_t>(call.input);
  const auto output = reinterpret_cast<uintptr_t>(call.output);
  if (std::max(input, output) >= std::min(input + extent.input, output + extent.output)) return;
  const uint64_t own_block = rank * call.signature.bytes();
  const bool in_place = input + (extent.input > extent.output ? own_block : 0) ==
                        output + (extent.output > extent.input ? own_block : 0);
  if (call.signature.kind == Kind::all_to_all)
    throw BadInput("an all-to-all's input and output may not overlap");
  if (!in_place) throw BadInput("the input and the output overlap, other than in this rank's own block");
}

}  // namespace

bool Signature::is_well_formed(uint32_t ranks) const {
  return kind <= Kind::barrier && exists(type) && exists(reduction) && root < ranks;
}

Extent extent_of(const Call& call, uint32_t rank, uint32_t ranks) {
  const uint64_t block = call.signature.bytes();
  const bool is_root = rank == call.signature.root;
  const auto total = [&](const std::vector<uint64_t>& counts) {
    return std::accumulate(counts.begin(), counts.end(), uint64_t{0}) * size_of(call.signature.type);
  };
  switch (call.signature.kind) {
    case Kind::reduce: return {block, is_root ? block : 0};
    case Kind::reduce_scatter: return {block * ranks, block};
    case Kind::all_gather: return {block, block * ranks};
    case Kind::gather: return {block, is_root ? block * ranks : 0};
    case Kind::scatter: return {is_root ? block * ranks : 0, block};
    case Kind::all_to_all: return {total(call.input_counts), total(call.output_counts)};
    default: return {block, block};
  }
}

void check(const Call& call, uint32_t rank, uint32_t ranks) {
  const Signature& signature = call.signature;
  check_elements(signature.count, signature.type);
  if (!exists(signature.reduction)) throw BadInput("there is no such reduction");
  if (find_kernel(signature.type, signature.reduction) == nullptr)
    throw BadInput("bitwise and, or and xor are for integers only");
  check_rank("root", static_cast<int>(signature.root), ranks);
  if (signature.kind == Kind::all_to_all) {
    for (const std::vector<uint64_t>* counts : {&call.input_counts, &call.output_counts}) {
      if (counts->size() != ranks)
        throw BadInput(fmt::format("{} counts were given for {} ranks", counts->size(), ranks));
      for (const uint64_t count : *counts) check_elements(count, signature.type);
    }
  }
  check_buffers(call, rank, extent_of(call, rank, ranks));
}

void check(const Message& message, uint32_t ranks, bool receives) {
  check_elements(message.count, message.type);
  if (!receives || message.peer != kAnyRank)
    check_rank(receives ? "sender" : "receiver", message.peer, ranks);
  if (message.data == nullptr && message.count != 0) throw BadInput("the buffer is a null pointer");
}

Duration checked_timeout(std::chrono::milliseconds timeout) {
  constexpr std::chrono::milliseconds kAsGoodAsNever = 24h * 3650;
  if (timeout <= 0ms)
    throw BadInput(fmt::format("the timeout is {} ms, but must be above 0", timeout.count()));
  return std::min(timeout, kAsGoodAsNever);
}

std::string describe_elements(uint64_t count, DataType type) {
  return fmt::format("{} {}", count,
                     exists(type) ? kTypeNames[static_cast<size_t>(type)] : "unknown elements");
}

}  // namespace mrc::group
