#pragma once

// What the address plan tells one NIC.

#include <cstdint>

#include "fabric/model/config.hpp"
#include "fabric/routes/node_routes.hpp"

namespace mrc::plan {

// The IP MTU of every link: a full packet with all the headers that it can have.
uint32_t link_mtu(const fabric::FabricConfig& config);

// For a packet link whose interfaces are called p0, p1 and so on.
fabric::NodeRoutes plan_node(const fabric::FabricConfig& config, uint32_t nic);

}  // namespace mrc::plan
