#pragma once

// Measures collectives as nccl-tests does, and checks what they give.

#include <functional>

#include "api/collectives/call.hpp"

namespace mrc::perf {

// The first are in the order of group::Kind.
constexpr std::array<std::string_view, 10> kCollectiveNames{
    "all-reduce", "reduce",  "reduce-scatter", "all-gather", "broadcast",
    "gather",     "scatter", "all-to-all",     "barrier",    "send-receive"};

struct CollectivePlan {
  static constexpr uint64_t kMaxSize = uint64_t{16} << 30;
  static constexpr uint32_t kMaxIterations = 100'000'000;

  // Of the largest buffer. Each is rounded down to whole elements for every rank.
  std::vector<uint64_t> sizes() const;
  bool reduces() const { return kind && group::reduces(*kind); }
  bool has_root() const { return kind && group::has_root(*kind); }
  // Throws BadInput.
  void validate(int ranks) const;

  std::optional<group::Kind> kind = group::Kind::all_reduce;  // none: each rank sends to the next
  DataType type = DataType::float32;
  Reduction reduction = Reduction::sum;
  uint32_t root = 0;
  uint64_t size = uint64_t{64} << 20;
  bool sweep = false;
  uint32_t iterations = 20;
  uint32_t warm_up = 5;
};

struct Timing {
  Duration time{};  // of one operation: the mean over iterations and ranks
  double algorithm_bytes_per_second = 0;
  double bus_bytes_per_second = 0;
  uint64_t wrong = 0;  // elements, over all ranks
};

struct CollectiveRow {
  uint64_t size = 0;
  uint64_t count = 0;  // as given to the call
  std::optional<Timing> out_of_place;
  std::optional<Timing> in_place;
};

struct CollectiveResult {
  int rank = 0;
  int ranks = 0;
  std::vector<CollectiveRow> rows;
  DeviceStatistics device;
  std::string failure;  // why there are no more rows
};

struct CollectiveOptions {
  GroupOptions group;
  std::function<bool()> is_interrupted;
  std::function<void(uint64_t size)> on_size;
};

// As one rank. Throws Error only if it cannot join.
CollectiveResult run_collectives(const CollectivePlan& plan, const CollectiveOptions& options);

// As rank 0 of two on this host. It forks, so the process must have no Device and no other thread yet.
CollectiveResult run_collectives_locally(const CollectivePlan& plan, CollectiveOptions options);

}  // namespace mrc::perf
