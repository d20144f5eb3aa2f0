#pragma once

#include <memory>

#include "sim/core/network.hpp"

namespace mrc::sim {

// RoCEv2 with ECMP, PFC and DCQCN. `longest_window` changes no result, and is there to show it.
std::unique_ptr<Network> make_roce_network(World& world, Ticks longest_window = kNoTicks);

}  // namespace mrc::sim
