#pragma once

#include <string>

#include "base/text/setting.hpp"
#include "sim/scenario/scenario.hpp"

namespace mrc::scenario {

// Writes the defaults into the document that `scenario` was read from, and returns it as TOML. Sizes that
// follow from other keys, such as buffers and windows, are left to follow.
std::string resolved_toml(Setting top, const Scenario& scenario);

}  // namespace mrc::scenario
