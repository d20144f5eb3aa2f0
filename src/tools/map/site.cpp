#include "tools/map/site.hpp"

#include <fmt/core.h>

#include "device/control/store.hpp"
#include "device/links/frames/packet_port.hpp"
#include "fabric/model/address_plan.hpp"

namespace mrc::map {
namespace {

// MRC's own UDP port is left to the programs that the mapper runs beside.
std::shared_ptr<const device::PortClaim> claim_udp_port() {
  constexpr uint16_t kLastPort = wire::kDefaultUdpPort + 16;
  for (uint16_t port = wire::kDefaultUdpPort + 1;; ++port) {
    try {
      return std::make_shared<const device::PortClaim>(port);
    } catch (const BadInput&) {
      if (port == kLastPort) throw;
    }
  }
}

}  // namespace

// A device's rings would take gigabytes over a large lab.
std::shared_ptr<Attachment> attach_agent(fabric::NodeRoutes routes) {
  if (routes.link == fabric::NodeRoutes::Link::memory) return device::attach(std::move(routes), 0);
  const device::PacketPort::Options options{
      .claim = claim_udp_port(), .receive_bytes = 512 << 10, .send_bytes = 128 << 10};
  auto attachment = std::make_shared<Attachment>(
      Attachment{.routes = std::move(routes), .udp_port = options.claim->udp_port()});
  for (const fabric::NodeRoutes::Port& port : attachment->routes.ports)
    attachment->ports.push_back(std::make_unique<device::PacketPort>(port.interface, options));
  return attachment;
}

Site Site::of_node(const std::string& route_file, const std::string& fabric_file) {
  fabric::NodeRoutes routes = fabric::read_node_routes(route_file);
  Site site{.fabric = fabric::read_fabric_file(fabric_file), .state_root = control::state_root()};
  const fabric::Topology& topology = site.fabric.topology;
  const IpAddress& address = routes.ports.front().address;
  const std::optional<fabric::Node> nic = fabric::nic_at(address);
  if (!nic || nic->index >= topology.nics() || nic_address(topology, nic->index, 0) != address ||
      routes.ports.size() != topology.planes()) {
    throw BadInput(fmt::format("{} is for {} on {} planes, and the fabric of {} has no such NIC", route_file,
                               to_string(address), routes.ports.size(), fabric_file));
  }
  site.nics = {nic->index};
  site.attachments = {attach_agent(std::move(routes))};
  return site;
}

}  // namespace mrc::map
