#pragma once

// Lists and numbers as people type them in arguments. These throw BadInput.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/time.hpp"

namespace mrc {

// Spaces around an item are dropped, and an empty item is refused.
std::vector<std::string> split_list(const std::string& text, char separator);
uint64_t parse_whole_number(std::string_view text, uint64_t least, uint64_t most);
// `range` is the same in words: "100ms to 24h".
Duration parse_duration_within(std::string_view text, Duration least, Duration most, std::string_view range);

}  // namespace mrc
