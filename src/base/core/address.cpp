#include "base/core/address.hpp"

#include <arpa/inet.h>

namespace mrc {

std::optional<IpAddress> parse_ip_address(std::string_view text) {
  const std::string terminated{text};
  IpAddress address;
  if (inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) return address;
  address = {.version = IpVersion::v4};
  if (inet_pton(AF_INET, terminated.c_str(), address.bytes.data()) == 1) return address;
  return std::nullopt;
}

std::string to_string(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.version == IpVersion::v6 ? AF_INET6 : AF_INET, address.bytes.data(), text.data(),
            text.size());
  return text.data();
}

bool is_loopback(const IpAddress& address) {
  if (address.version == IpVersion::v4) return address.bytes[0] == 127;
  return address.bytes == Ipv6Bytes{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
}

}  // namespace mrc
