#pragma once

// Quantities within the limits of a simulation. These throw BadInput.

#include <cstdint>
#include <string>

#include "base/setting.hpp"

namespace mrc::scenario {

// No later than kLatestTime.
Duration read_time(const Setting& setting, Duration least = {});
uint64_t read_size(const Setting& setting, uint64_t least, uint64_t most);
// One short line of text.
std::string read_name(const Setting& setting);

}  // namespace mrc::scenario
