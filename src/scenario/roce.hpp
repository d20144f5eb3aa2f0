#pragma once

// The settings of the RoCEv2 baseline.

namespace mrc::scenario {

struct RoceSettings {};

}  // namespace mrc::scenario
