#pragma once

#include <cstdint>
#include <vector>

#include "base/core/time.hpp"

namespace mrc::sim {

struct World;

// What a scenario's [watch] table comes to, once its workloads are known.
struct WatchPlan {
  std::vector<uint32_t> flows;  // each once, in the order written
  Ticks interval{};             // at first
  int64_t most_intervals = 0;   // the interval doubles to stay within them
};

// Throws BadInput, with the place, for flows that do not exist and past a limit.
WatchPlan plan_watch(const World& world);

}  // namespace mrc::sim
