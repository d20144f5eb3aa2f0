#pragma once

// MAC addresses as people write them: 02:00:00:00:00:01.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mrc {

using MacAddress = std::array<uint8_t, 6>;

std::optional<MacAddress> parse_mac(std::string_view text);
std::string format_mac(const MacAddress& mac);

}  // namespace mrc
