#pragma once

#include <memory>

#include "sim/core/network.hpp"

namespace mrc::sim {

// RoCEv2 with ECMP, PFC and DCQCN.
std::unique_ptr<Network> make_roce_network(World& world);

}  // namespace mrc::sim
