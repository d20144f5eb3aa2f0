#include "base/text/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/number.hpp"
#include "base/core/units.hpp"
#include "softmrc/error.hpp"

namespace mrc {

std::vector<std::string> split_list(const std::string& text, char separator) {
  std::vector<std::string> items;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    const size_t first = text.find_first_not_of(' ', start);
    if (first >= end) throw BadInput(fmt::format("'{}' has an empty entry", text));
    items.push_back(text.substr(first, text.find_last_not_of(' ', end - 1) + 1 - first));
    start = end + 1;
  }
  return items;
}

uint64_t parse_whole_number(std::string_view text, uint64_t least, uint64_t most) {
  const auto value = to_number<uint64_t>(text);
  if (value && *value >= least && *value <= most) return *value;
  throw BadInput(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
}

Duration parse_duration_within(std::string_view text, Duration least, Duration most, std::string_view range) {
  const Duration span = parse_duration(text);
  if (span < least || span > most) throw BadInput(fmt::format("'{}' is not from {}", text, range));
  return span;
}

}  // namespace mrc
