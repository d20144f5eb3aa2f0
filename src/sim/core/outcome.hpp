#pragma once

#include "sim/core/world.hpp"
#include "sim/results/results.hpp"

namespace mrc::sim {

// After gather(), puts the results in order, adds what the workloads report, and judges
// whether the run is complete.
void add_outcome(World& world, results::Results& results);

}  // namespace mrc::sim
