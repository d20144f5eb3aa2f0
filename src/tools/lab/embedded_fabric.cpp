#include "tools/lab/embedded_fabric.hpp"

#include "device/links/frames/memory_port.hpp"
#include "fabric/plan/node_plan.hpp"
#include "protocol/wire/packet.hpp"

namespace mrc::lab {

std::shared_ptr<Attachment> embed_nic(LiveFabric& fabric, uint32_t nic) {
  const fabric::FabricConfig& config = fabric.config();
  auto attachment = std::make_shared<Attachment>();
  NicCables switch_ends;
  for (uint32_t plane = 0; plane < config.topology.planes(); ++plane) {
    const auto cable = device::MemoryCable::make(plan::link_mtu(config));
    switch_ends.push_back(std::make_unique<device::MemoryPort>(cable, device::MemoryCable::switch_end));
    attachment->ports.push_back(std::make_unique<device::MemoryPort>(cable, device::MemoryCable::nic_end));
  }
  fabric.plug(nic, std::move(switch_ends));
  attachment->routes = plan::plan_node(config, nic);
  attachment->routes.link = fabric::NodeRoutes::Link::memory;
  attachment->udp_port = wire::kDefaultUdpPort;
  return attachment;
}

}  // namespace mrc::lab
