#include "base/os/socket_address.hpp"

#include <fmt/core.h>

#include <cstring>

#include "base/os/file_descriptor.hpp"

namespace mrc {

SocketAddress::SocketAddress(const IpAddress& ip, uint16_t port, uint32_t scope) {
  if (ip.version == IpVersion::v6) {
    v6_ = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_scope_id = scope};
    std::memcpy(&v6_.sin6_addr, ip.bytes.data(), sizeof v6_.sin6_addr);
  } else {
    v4_ = {.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&v4_.sin_addr, ip.bytes.data(), sizeof v4_.sin_addr);
  }
}

SocketAddress::SocketAddress(const sockaddr* address) {
  std::memcpy(&v6_, address, address->sa_family == AF_INET6 ? sizeof v6_ : sizeof v4_);
}

SocketAddress SocketAddress::local_of(int socket) {
  SocketAddress address;
  socklen_t size = sizeof address.v6_;
  if (getsockname(socket, address.get(), &size) != 0) throw system_failure("reading a socket's address");
  return address;
}

IpAddress SocketAddress::ip() const {
  IpAddress ip{.version = is_ipv6() ? IpVersion::v6 : IpVersion::v4};
  if (is_ipv6()) {
    std::memcpy(ip.bytes.data(), &v6_.sin6_addr, sizeof v6_.sin6_addr);
  } else {
    std::memcpy(ip.bytes.data(), &v4_.sin_addr, sizeof v4_.sin_addr);
  }
  return ip;
}

std::string SocketAddress::text() const {
  return is_ipv6() ? fmt::format("[{}]:{}", to_string(ip()), port())
                   : fmt::format("{}:{}", to_string(ip()), port());
}

}  // namespace mrc
