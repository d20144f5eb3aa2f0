#include "lab/embedded_fabric.hpp"

#include "host/frames/memory_port.hpp"
#include "lab/node_plan.hpp"
#include "wire/packet.hpp"

namespace mrc::lab {

std::shared_ptr<host::Attachment> embed_nic(LiveFabric& fabric, uint32_t nic) {
  const fabric::FabricConfig& config = fabric.config();
  auto attachment = std::make_shared<host::Attachment>();
  NicCables switch_ends;
  for (uint32_t plane = 0; plane < config.topology.planes(); ++plane) {
    const auto cable = host::MemoryCable::make(link_mtu(config));
    switch_ends.push_back(std::make_unique<host::MemoryPort>(cable, host::MemoryCable::switch_end));
    attachment->ports.push_back(std::make_unique<host::MemoryPort>(cable, host::MemoryCable::nic_end));
  }
  fabric.plug(nic, std::move(switch_ends));
  attachment->routes = plan_node(config, nic);
  attachment->routes.link = host::NodeRoutes::Link::memory;
  attachment->udp_port = wire::kDefaultUdpPort;
  return attachment;
}

}  // namespace mrc::lab
