#pragma once

#include "protocol/engine/algorithms.hpp"
#include "softmrc/device.hpp"

namespace mrc::device {

struct Algorithms {
  engine::ControllerId controller{};
  engine::BalancerId balancer{};
};

// What the options say or, where they are silent, the environment. Throws BadInput.
Algorithms algorithms_of(const DeviceOptions& options);

}  // namespace mrc::device
