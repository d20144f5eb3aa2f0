#pragma once

// Results in words.

#include <string>
#include <vector>

#include "sim/results/figures.hpp"
#include "sim/scenario/scenario.hpp"

namespace mrc::results {

// What `mrc sim` prints: the answer, a row for each traffic, and then the details.
std::string summary(const scenario::Scenario& scenario, const Results& results);

// The sentences that open it, the most important first.
std::vector<std::string> answers(const Results& results);
// Name, flows done, bytes; median, p99 and worst completion time; mean and worst goodput; longest pause.
std::vector<std::string> traffic_row(std::string_view name, bool endless, const Figures& figures);

// "256 NICs, 8 x 100 Gb/s; 16 leaves and 16 spines in each plane"
std::string describe(const fabric::FabricConfig& config);
// "MRC, 4 QPs a flow, no trimming"
std::string describe_transport(const scenario::Scenario& scenario);

}  // namespace mrc::results
