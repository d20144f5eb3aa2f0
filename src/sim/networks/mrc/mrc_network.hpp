#pragma once

#include <memory>

#include "sim/core/network.hpp"

namespace mrc::sim {

std::unique_ptr<Network> make_mrc_network(World& world);

}  // namespace mrc::sim
