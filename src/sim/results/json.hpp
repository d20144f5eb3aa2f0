#pragma once

// The result of `mrc sim --json`, which is also result.json. docs/reference/results.md has the keys.

#include "base/text/json.hpp"
#include "sim/results/figures.hpp"
#include "sim/scenario/scenario.hpp"

namespace mrc::results {

// Rises when a key goes or changes its meaning, and not when one is added.
constexpr int kFormat = 1;

Json to_json(const scenario::Scenario& scenario, const Results& results);
Json to_json(const Distribution& distribution);

}  // namespace mrc::results
