#pragma once

#include "results/results.hpp"
#include "sim/world.hpp"

namespace mrc::sim {

// After gather(), puts the results in order, adds what the workloads report, and judges
// whether the run is complete.
void add_outcome(World& world, results::Results& results);

}  // namespace mrc::sim
