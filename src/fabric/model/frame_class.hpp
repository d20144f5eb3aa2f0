#pragma once

#include <cstdint>
#include <span>

#include "protocol/wire/traffic_class.hpp"

namespace mrc::fabric {

// Whether a frame belongs in a port's priority queue. With wire::trim_frame and wire::mark_congestion,
// this is what a PortHandler needs for real frames.
bool is_control_frame(std::span<const uint8_t> frame, const wire::DscpMap& dscps);

}  // namespace mrc::fabric
