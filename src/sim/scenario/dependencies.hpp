#pragma once

#include <span>
#include <vector>

#include "base/text/setting.hpp"
#include "sim/scenario/scenario.hpp"

namespace mrc::scenario {

// Sets Traffic::after and followers from the tables. Throws BadInput for a name that two tables were given,
// and for a wait that could never end.
void read_dependencies(std::span<const Setting> tables, std::vector<Traffic>& traffic);

}  // namespace mrc::scenario
