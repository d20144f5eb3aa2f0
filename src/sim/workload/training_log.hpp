#pragma once

// What the ranks of a training job note down as they go, and the figures that follow from it.

#include <vector>

#include "sim/workload/straggler.hpp"
#include "sim/workload/workload.hpp"

namespace mrc::workload {

struct RankLog {
  // A wait that outlasted the job's timeout.
  struct Overdue {
    Ticks time = kNoTicks;
    results::Phase phase{};
    uint32_t step = 0;
  };

  // Ends the current phase, even if the next is of the same kind.
  void enter(results::Phase next, Ticks now, Duration timeout);

  results::Phase phase = results::Phase::barrier;
  Ticks since{};
  std::array<Ticks, results::kPhaseNames.size()> spent{};  // before `since`
  Overdue overdue;                                         // the first
  std::vector<StepAccount> steps;                          // in which it has done its part
};

struct TrainingLog {
  Ticks start{};
  std::vector<RankLog> ranks;
  std::vector<Ticks> step_ends;  // rank 0's to write
};

results::Training training_figures(const scenario::Training& job, const TrainingLog& log, Ticks end,
                                   std::span<const results::Flow> flows);

}  // namespace mrc::workload
