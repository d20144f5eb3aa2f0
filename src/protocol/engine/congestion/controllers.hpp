#pragma once

#include <variant>

#include "protocol/engine/congestion/aimd.hpp"
#include "protocol/engine/congestion/fixed_window.hpp"
#include "protocol/engine/congestion/median_delay.hpp"
#include "protocol/engine/congestion/nscc.hpp"
#include "protocol/engine/congestion/swift.hpp"

namespace mrc::engine {

// Every congestion controller, with the default first.
using AnyController = std::variant<MedianDelay, Nscc, Swift, Aimd, FixedWindow>;

}  // namespace mrc::engine
