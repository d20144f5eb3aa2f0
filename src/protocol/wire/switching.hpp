#pragma once

// What a switch does to a frame, in place. Any bytes are safe to pass, and a refused frame is unchanged.

#include <cstdint>
#include <span>

#include "protocol/wire/traffic_class.hpp"
#include "protocol/wire/usid.hpp"

namespace mrc::wire {

// Cuts the frame after its TSETH and gives it the DSCP for `where`. Returns what is left, or nothing
// if the frame is not UDP with a trimmable DSCP, which a full queue then drops.
std::span<uint8_t> trim_frame(std::span<uint8_t> frame, const DscpMap& dscps, Trim where);

// Sets CE in the outermost header. Refuses a frame that is trimmed or not ECN-capable.
bool mark_congestion(std::span<uint8_t> frame, const DscpMap& dscps);

enum class UsidStep : uint8_t {
  shifted,         // the next uSID of the container leads now
  next_container,  // the container was spent, and the routing header gave the new destination
  path_ended,      // this switch was the last hop
  malformed,
};

// The uN behaviour, for a frame whose leading uSID is this switch's. The hop limit is left to forwarding.
UsidStep advance_destination(std::span<uint8_t> frame, UsidFormat format);

}  // namespace mrc::wire
