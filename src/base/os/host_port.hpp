#pragma once

// Rendezvous addresses between their text and their socket form.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/socket_address.hpp"

namespace mrc {

struct HostPort {
  std::string host;
  uint16_t port = 0;
};

// HOST, HOST:PORT, IPV6, [IPV6] or [IPV6]:PORT. An empty host is loopback. Throws BadInput.
HostPort parse_host_port(std::string_view text);

// At least one address, in the resolver's order of preference.
std::vector<SocketAddress> resolve(const HostPort& endpoint);

// An IPv4-mapped address as plain IPv4; any other as it is.
SocketAddress unmapped(const SocketAddress& address);

// Without and with the port. A link-local address keeps its %interface.
std::string host_text(const SocketAddress& address);
std::string host_port_text(const SocketAddress& address);

}  // namespace mrc
