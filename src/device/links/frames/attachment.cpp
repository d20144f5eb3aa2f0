#include "device/links/frames/attachment.hpp"

#include <fmt/core.h>

#include <future>

#include "device/links/frames/fabric_socket.hpp"
#include "device/links/frames/packet_port.hpp"
#include "protocol/wire/packet.hpp"

namespace mrc::device {
namespace {

void attach_to_memory(Attachment& attachment, uint16_t udp_port) {
  const fabric::NodeRoutes& routes = attachment.routes;
  attachment.ports = borrow_nic(routes.fabric_socket, routes.name);
  attachment.udp_port = udp_port == 0 ? wire::kDefaultUdpPort : udp_port;
  if (attachment.ports.size() != routes.ports.size()) {
    throw BadInput(fmt::format("the routes of {} have {} planes, but the fabric at {} has {}", routes.name,
                               routes.ports.size(), routes.fabric_socket, attachment.ports.size()));
  }
}

void attach_to_interfaces(Attachment& attachment, uint16_t udp_port) {
  const auto claim = std::make_shared<const PortClaim>(udp_port);
  attachment.udp_port = claim->udp_port();
  // Each port waits for the kernel's grace periods, so they wait together.
  std::vector<std::future<std::unique_ptr<PacketPort>>> openings;
  openings.reserve(attachment.routes.ports.size());
  for (const fabric::NodeRoutes::Port& port : attachment.routes.ports) {
    openings.push_back(std::async(std::launch::async, [&port, claim] {
      return std::make_unique<PacketPort>(port.interface, PacketPort::Options{.claim = claim});
    }));
  }
  for (auto& opening : openings) attachment.ports.push_back(opening.get());
}

}  // namespace

std::shared_ptr<Attachment> attach(fabric::NodeRoutes routes, uint16_t udp_port) {
  auto attachment = std::make_shared<Attachment>(Attachment{.routes = std::move(routes)});
  if (attachment->routes.link == fabric::NodeRoutes::Link::memory) {
    attach_to_memory(*attachment, udp_port);
  } else {
    attach_to_interfaces(*attachment, udp_port);
  }
  return attachment;
}

}  // namespace mrc::device
