#include "agents/site.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <future>

#include "control/store.hpp"
#include "fabric/address_plan.hpp"
#include "host/frames/packet_port.hpp"
#include "lab/processes.hpp"
#include "lab/state_folder.hpp"

namespace mrc::agents {
namespace {

// MRC's own UDP port is left to the programs that the mapper runs beside.
std::shared_ptr<const host::PortClaim> claim_udp_port() {
  constexpr uint16_t kLastPort = wire::kDefaultUdpPort + 16;
  for (uint16_t port = wire::kDefaultUdpPort + 1;; ++port) {
    try {
      return std::make_shared<const host::PortClaim>(port);
    } catch (const BadInput&) {
      if (port == kLastPort) throw;
    }
  }
}

// A device's rings would take gigabytes over a large lab.
std::shared_ptr<host::Attachment> attach_agent(host::NodeRoutes routes) {
  if (routes.link == host::NodeRoutes::Link::memory) return attach(std::move(routes), 0);
  const host::PacketPort::Options options{
      .claim = claim_udp_port(), .receive_bytes = 512 << 10, .send_bytes = 128 << 10};
  auto attachment = std::make_shared<host::Attachment>(
      host::Attachment{.routes = std::move(routes), .udp_port = options.claim->udp_port()});
  for (const host::NodeRoutes::Port& port : attachment->routes.ports)
    attachment->ports.push_back(std::make_unique<host::PacketPort>(port.interface, options));
  return attachment;
}

host::NodeRoutes routes_in(const lab::HostEntry& entry) {
  const FileDescriptor file = lab::sealed_file(entry.host + ".toml", entry.routes);
  return host::read_node_routes(fmt::format("/proc/self/fd/{}", file.get()));
}

}  // namespace

Site Site::of_lab(const std::string& name) {
  lab::LabClient client(name);
  const lab::LabStatus status = client.status();
  Site site{.fabric = fabric::read_fabric_file(lab::StateFolder::fabric_file(status.state_folder)),
            .state_root = status.state_folder};
  std::vector<lab::HostEntry> entries;
  for (uint32_t nic = 0; nic < site.fabric.topology.nics(); ++nic) {
    site.nics.push_back(nic);
    entries.push_back(client.ask({lab::Request::Verb::routes, std::to_string(nic)}).entry);
  }
  const std::vector<FileDescriptor> networks = open_networks(entries, status.process);

  // A thread can enter a network namespace alone, and the sockets that it opens there stay there.
  std::vector<std::future<std::shared_ptr<host::Attachment>>> openings;
  openings.reserve(entries.size());
  for (const uint32_t nic : site.nics) {
    openings.push_back(std::async(std::launch::async, [&, nic] {
      if (!networks.empty() && setns(networks[nic].get(), CLONE_NEWNET) != 0)
        throw system_failure("entering the network of " + entries[nic].host);
      return attach_agent(routes_in(entries[nic]));
    }));
  }
  for (auto& opening : openings) site.attachments.push_back(opening.get());
  site.lab = std::move(client);
  return site;
}

Site Site::of_node(const std::string& route_file, const std::string& fabric_file) {
  host::NodeRoutes routes = host::read_node_routes(route_file);
  Site site{.fabric = fabric::read_fabric_file(fabric_file), .state_root = control::state_root()};
  const fabric::Topology& topology = site.fabric.topology;
  const wire::IpAddress& address = routes.ports.front().address;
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

}  // namespace mrc::agents
