#pragma once

// The keys of collectives and training jobs. These throw BadInput.

#include "base/setting.hpp"
#include "scenario/scenario.hpp"

namespace mrc::scenario {

// Sets the work of the scenario's next traffic, if its pattern is a job's, and says whether it was.
bool read_job(const Setting& table, Scenario& scenario, Traffic& traffic);

}  // namespace mrc::scenario
