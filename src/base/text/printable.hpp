#pragma once

#include <string>
#include <string_view>

namespace mrc {

// A peer's text made safe for a terminal: control characters and bytes that are not UTF-8 become '?'.
std::string printable(std::string_view text);

}  // namespace mrc
