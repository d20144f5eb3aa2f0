#include "fabric/plan/node_plan.hpp"

#include <algorithm>
#include <string>

#include "fabric/model/address_plan.hpp"

namespace mrc::plan {
namespace {

constexpr uint32_t kHeaderRoom = 192;

engine::EvFormat format_for(fabric::Forwarding forwarding) {
  if (forwarding == fabric::Forwarding::srv6) return engine::EvFormat::srv6;
  return forwarding == fabric::Forwarding::ecmp ? engine::EvFormat::ecmp : engine::EvFormat::structured;
}

fabric::Route route_from(const fabric::PathTemplate& paths) {
  fabric::Route route{.prefix = paths.peers.address,
                      .prefix_length = paths.peers.length,
                      .base = paths.base,
                      .plane_step = paths.plane_step};
  for (const auto& copy : paths.copies) route.copies.push_back({copy.from, copy.to, copy.bits});
  for (const auto& choice : paths.choices) route.choices.push_back({choice.step, choice.count});
  return route;
}

}  // namespace

uint32_t link_mtu(const fabric::FabricConfig& config) {
  const uint32_t payload = config.mtu.value_or(fabric::FabricDefaults{}.mtu);
  if (payload < 1024)
    throw BadInput(
        "a live fabric needs an mtu of 1024 or more, since an IPv6 link carries at least 1,280 bytes");
  return std::max(payload + kHeaderRoom, fabric::kMinFrameMtu);
}

fabric::NodeRoutes plan_node(const fabric::FabricConfig& config, uint32_t nic) {
  const fabric::Topology& topology = config.topology;
  fabric::NodeRoutes routes{.name = "nic" + std::to_string(nic),
                            .forwarding = format_for(config.forwarding),
                            .usid_format = fabric::kUsidFormat,
                            .routing_header = config.routing_header,
                            .trimming = config.trimming,
                            .dscps = config.dscps};
  for (uint32_t plane = 0; plane < topology.planes(); ++plane) {
    const auto mac_of = [plane](fabric::Tier tier, uint32_t index) {
      return fabric::mac_address({tier, static_cast<uint8_t>(plane), index});
    };
    routes.ports.push_back({.interface = "p" + std::to_string(plane),
                            .address = nic_address(topology, nic, plane),
                            .mac = mac_of(fabric::Tier::nic, nic),
                            .gateway = mac_of(fabric::Tier::leaf, topology.leaf_of(nic))});
  }
  if (config.forwarding != fabric::Forwarding::srv6) return routes;
  for (const fabric::PathTemplate& paths : path_templates(topology, nic))
    routes.routes.push_back(route_from(paths));
  return routes;
}

}  // namespace mrc::plan
