#pragma once

// Results in words.

#include <string>

#include "results/results.hpp"
#include "scenario/scenario.hpp"

namespace mrc::results {

// What `mrc sim` prints: the answer, a row for each traffic, and then the details.
std::string summary(const scenario::Scenario& scenario, const Results& results);

// "256 NICs, 8 x 100 Gb/s; 16 leaves and 16 spines in each plane"
std::string describe(const fabric::FabricConfig& config);
// "MRC, 4 QPs a flow, no trimming"
std::string describe_transport(const scenario::Scenario& scenario);

}  // namespace mrc::results
