#pragma once

// MAC addresses as people write them: 02:00:00:00:00:01.

#include <optional>
#include <string>
#include <string_view>

#include "wire/ethernet.hpp"

namespace mrc::wire {

std::optional<MacAddress> parse_mac(std::string_view text);
std::string format_mac(const MacAddress& mac);

}  // namespace mrc::wire
