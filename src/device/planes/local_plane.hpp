#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/os/socket_address.hpp"
#include "softmrc/error.hpp"

namespace mrc::device {

// Another socket has the UDP port that was asked for.
class PortTaken : public BadInput {
 public:
  using BadInput::BadInput;
};

// This host's attachment to one plane.
struct LocalPlane {
  IpAddress ip;
  std::string interface;
  unsigned interface_index = 0;
  bool link_local = false;
  // Sending is tied to the interface. Otherwise planes that share a subnet or a default route
  // would all leave by the first.
  bool pinned = false;

  // `peer` as it is reached on this plane.
  SocketAddress address_of(const IpAddress& peer, uint16_t port) const {
    return {peer, port, link_local ? interface_index : 0};
  }
  bool is_ipv6() const { return ip.version == IpVersion::v6; }
};

// Every address of this host, the preferred kinds first.
std::vector<LocalPlane> host_addresses();

// Each name is an address of this host, ADDRESS%INTERFACE, or an interface, which stands for its
// IPv4 address, else its global IPv6 address, else its link-local one. Throws BadInput.
std::vector<LocalPlane> find_planes(std::span<const std::string> names);

}  // namespace mrc::device
