#pragma once

#include <string>

#include "base/text/setting.hpp"
#include "sim/scenario/overrides.hpp"
#include "sim/scenario/scenario.hpp"

namespace mrc::scenario {

// Why an override cannot change the run that `top` describes, or nothing if it can. A file may hold keys that
// its run passes over, but whoever types one expects another result.
std::string why_no_effect(const Change& change, const Setting& top, const Scenario& scenario);

}  // namespace mrc::scenario
