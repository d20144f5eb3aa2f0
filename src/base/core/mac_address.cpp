#include "base/core/mac_address.hpp"

#include <fmt/core.h>

#include <charconv>

namespace mrc {

std::optional<MacAddress> parse_mac(std::string_view text) {
  MacAddress mac{};
  if (text.size() != 3 * mac.size() - 1) return std::nullopt;
  for (size_t at = 0; at < mac.size(); ++at) {
    const char* digits = &text[3 * at];
    if (std::from_chars(digits, digits + 2, mac[at], 16).ptr != digits + 2) return std::nullopt;
    if (at > 0 && digits[-1] != ':') return std::nullopt;
  }
  return mac;
}

std::string format_mac(const MacAddress& mac) {
  return fmt::format("{:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}", mac[0], mac[1], mac[2], mac[3], mac[4],
                     mac[5]);
}

}  // namespace mrc
