#include "base/text/printable.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace mrc {
namespace {

// The length of the character that opens `text`, or 0 if it is malformed or a control character.
size_t printable_prefix(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // Anything lower is an overlong form or, in two bytes, a C1 control.
  constexpr std::array<uint32_t, 3> kLowest{0xa0, 0x800, 0x10000};
  return code >= kLowest[length - 2] ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = printable_prefix(text);
    safe += length > 0 ? text.substr(0, length) : "?";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

}  // namespace mrc
