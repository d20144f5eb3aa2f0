#pragma once

// Collectives and training jobs in the JSON and in the summary.

#include <string>
#include <vector>

#include "base/text/json.hpp"
#include "sim/results/results.hpp"

namespace mrc::results {

// An object with "collective", with "training", or with nothing.
Json job_json(const Results& results, const Traffic& traffic);

// A sentence for each job, with its main figures.
std::vector<std::string> job_answers(const Results& results);
// A table for each training job.
std::string job_details(const Results& results);

}  // namespace mrc::results
