#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mrc {

using Ipv6Bytes = std::array<uint8_t, 16>;

enum class IpVersion : uint8_t { v4 = 4, v6 = 6 };

struct IpAddress {
  Ipv6Bytes bytes{};  // network order; IPv4 uses the first four and leaves the rest 0
  IpVersion version = IpVersion::v6;
  bool operator==(const IpAddress&) const = default;
};

std::optional<IpAddress> parse_ip_address(std::string_view text);
std::string to_string(const IpAddress& address);
bool is_loopback(const IpAddress& address);

}  // namespace mrc
