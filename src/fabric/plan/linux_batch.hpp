#pragma once

// A switch's table as commands for `ip -batch`. Its interfaces are port0, port1 and so on.

#include <cstdint>
#include <string>
#include <string_view>

#include "fabric/model/switch_table.hpp"

namespace mrc::plan {

std::string format_linux_batch(const fabric::SwitchTable& table, std::string_view name, uint32_t mtu);

// Takes the kinds of command that are written, in any number. Throws BadInput with the line and the cause.
fabric::SwitchTable parse_linux_batch(std::string_view text, const std::string& file, uint32_t ports,
                                      uint32_t mtu);

}  // namespace mrc::plan
