#pragma once

// The stored form of a device's state: TOML, whose last line is a checksum of the rest.

#include <string>
#include <string_view>

#include "device/control/state.hpp"

namespace mrc::control {

std::string format_state(const State& state);
// Throws Failure with EIO, the file and the cause.
State parse_state(std::string_view text, const std::string& file_name);

}  // namespace mrc::control
