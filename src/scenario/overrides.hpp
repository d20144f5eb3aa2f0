#pragma once

#include <string>
#include <vector>

#include "base/setting.hpp"

namespace mrc::scenario {

// Applies each KEY=VALUE in turn, before anything is read. Returns warnings, and throws BadInput.
std::vector<std::string> apply_overrides(const Setting& top, const std::vector<std::string>& overrides);

}  // namespace mrc::scenario
