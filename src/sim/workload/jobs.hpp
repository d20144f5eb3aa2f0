#pragma once

#include <algorithm>

#include "sim/workload/workload.hpp"

namespace mrc::workload {

// For scenario.traffic[index], which must hold that kind of work. The scenario must outlive them.
std::unique_ptr<Workload> make_collective(const scenario::Scenario& scenario, size_t index);
std::unique_ptr<Workload> make_training(const scenario::Scenario& scenario, size_t index);

// How many rounds of a job can end, if none is over in less than `shortest` seconds.
inline double most_rounds(const scenario::Scenario& scenario, std::optional<uint32_t> wanted,
                          double shortest) {
  const double fitting =
      to_seconds(scenario.duration.value_or(scenario::kLatestTime)) / std::max(shortest, 1e-9) + 1;
  return wanted ? std::min<double>(*wanted, fitting) : fitting;
}

// Far beyond any machine, and yet many such can be added up.
inline uint64_t as_memory(double bytes) { return static_cast<uint64_t>(std::min(bytes, 1e15)); }

// The time that an unfinished round has lasted, if it is over twice the mean of the finished ones, or else 0.
inline Ticks stall_of(Ticks unfinished, Ticks total, size_t rounds) {
  return rounds > 0 && unfinished > 2 * total / static_cast<int64_t>(rounds) ? unfinished : Ticks{};
}

}  // namespace mrc::workload
