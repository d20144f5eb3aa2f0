#pragma once

// How a device is found from its first address and a QP number alone, as verbs programs expect.

#include <map>
#include <string>
#include <vector>

#include "device/planes/local_plane.hpp"
#include "fabric/routes/node_routes.hpp"
#include "protocol/wire/packet.hpp"
#include "softmrc/device.hpp"

namespace mrc::device {

// Each process on a host takes a slot, which is both the top byte of its QP numbers and its UDP port.
constexpr unsigned kProcessSlots = 256;
constexpr unsigned kSlotShift = 16;
constexpr uint16_t udp_port_of_slot(unsigned slot) {
  return static_cast<uint16_t>(wire::kDefaultUdpPort + slot);
}

std::vector<LocalPlane> planes_of(const fabric::NodeRoutes& routes);
// The planes that a device with these options would have, without opening it. Throws BadInput.
std::vector<LocalPlane> planes_of(const DeviceOptions& options);

// The address on plane 0 of whoever has `address` on `plane`, by the rule below.
IpAddress first_address_of(const std::vector<LocalPlane>& planes, unsigned plane, const IpAddress& address);

// A peer is as far from us on every plane as it is on plane 0, unless a file lists its addresses.
class PeerAddresses {
 public:
  // An empty name stands for no file. Throws BadInput.
  PeerAddresses(std::vector<LocalPlane> planes, const std::string& file);
  // With the file that MRC_PEERS names.
  static PeerAddresses from_environment(std::vector<LocalPlane> planes);

  // By plane. Throws BadInput if the peer cannot be on these planes.
  std::vector<SocketAddress> of(const IpAddress& first, uint16_t udp_port) const;

 private:
  std::vector<IpAddress> derive(const IpAddress& first) const;

  std::vector<LocalPlane> planes_;
  std::map<Ipv6Bytes, std::vector<IpAddress>> listed_;  // by the address on plane 0
};

}  // namespace mrc::device
