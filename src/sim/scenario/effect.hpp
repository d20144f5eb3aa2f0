#pragma once

#include <string>

#include "base/setting.hpp"
#include "scenario/overrides.hpp"
#include "scenario/scenario.hpp"

namespace mrc::scenario {

// Why an override cannot change the run that `top` describes, or nothing if it can. A file may hold keys that
// its run passes over, but whoever types one expects another result.
std::string why_no_effect(const Change& change, const Setting& top, const Scenario& scenario);

}  // namespace mrc::scenario
