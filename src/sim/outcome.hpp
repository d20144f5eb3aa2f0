#pragma once

#include "results/results.hpp"
#include "sim/world.hpp"

namespace mrc::sim {

// Moves what the threads and the workloads have gathered into the results of a run that has finished,
// and judges whether it is complete.
void add_outcome(World& world, results::Results& results);

}  // namespace mrc::sim
