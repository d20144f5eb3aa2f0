#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/core/time.hpp"
#include "softmrc/statistics.hpp"
#include "tools/perf/plan.hpp"

namespace mrc::perf {

// One way: half of each round trip.
struct Latency {
  Duration min{}, mean{}, p50{}, p90{}, p99{}, p999{}, max{};
};

// The completed writes of one end, timed by its clock from the first post to the last completion.
struct Flow {
  uint64_t size = 0;
  Duration elapsed{};
  std::vector<uint64_t> writes_by_qp;
  Duration longest_pause{};  // between two completions
  // How long each QP had a write outstanding if they took turns, and otherwise empty.
  std::vector<Duration> turns_by_qp{};

  uint64_t writes() const;
  double writes_per_second() const;
  double bits_per_second() const;
  double bits_per_second(size_t qp) const;

  // Jain's index: 1 if the QPs did equally well, 1/N if one of N did everything. QPs that took
  // turns are compared by their rates during those, since the rota would decide their counts.
  double fairness() const;
};

// The measurement of one size. Both ends hold the same.
struct Step {
  Flow forward;                 // from the caller to the listener
  std::optional<Flow> reverse;  // if bidirectional
  std::optional<Latency> latency;
  uint32_t depth = 0;
  uint32_t qps_at_once = 0;
  uint32_t burst = 0;  // the caller's, at the end
  uint32_t mtu = 0;
  bool intact = false;  // the memory of both ends held what was written, and nothing else

  // Of both directions together.
  uint64_t writes() const;
  double writes_per_second() const;
  double bits_per_second() const;
};

struct Result {
  Plan plan;
  std::vector<Step> steps;   // never empty; ends early at one that is interrupted or not intact
  bool interrupted = false;  // at either end
  DeviceStatistics device;
  ConnectionStatistics connection;  // of the first QP
};

}  // namespace mrc::perf
