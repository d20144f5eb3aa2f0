#pragma once

#include "base/text/setting.hpp"
#include "sim/scenario/scenario.hpp"

namespace mrc::scenario {

// [transport]. The settings of both kinds are read, so that one file serves either.
Transport read_transport(const Setting& table);

}  // namespace mrc::scenario
