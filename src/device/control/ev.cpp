#include "device/control/ev.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/number.hpp"
#include "base/text/words.hpp"
#include "protocol/wire/bytes.hpp"

namespace mrc::control {
namespace {

constexpr std::array<std::string_view, 3> kFormatWords{"udp", "structured", "srv6"};
constexpr size_t kHalf = sizeof(Ipv6Bytes);

bool parse_half(std::string_view text, uint8_t* half) {
  const std::optional<IpAddress> address = parse_ip_address(text);
  if (!address || address->version != IpVersion::v6) return false;
  std::copy(address->bytes.begin(), address->bytes.end(), half);
  return true;
}

bool parse_value(std::string_view text, engine::EvValue& value) {
  if (const auto port = to_number<uint16_t>(text)) {
    value = engine::ecmp_ev(*port);
    return true;
  }
  if (const auto bits = text.starts_with("0x") ? to_number<uint32_t>(text.substr(2), 16) : std::nullopt) {
    value = engine::structured_ev(*bits);
    return true;
  }
  const size_t plus = text.find('+');
  return parse_half(text.substr(0, plus), value.data()) &&
         (plus == text.npos || parse_half(text.substr(plus + 1), &value[kHalf]));
}

std::string half_text(const uint8_t* half) {
  IpAddress address;
  std::copy_n(half, kHalf, address.bytes.begin());
  return to_string(address);
}

}  // namespace

std::string_view to_string(EvFormat format) { return kFormatWords[static_cast<size_t>(format)]; }

EvFormat parse_format(std::string_view text) {
  const auto* const found = std::find(kFormatWords.begin(), kFormatWords.end(), text);
  if (found == kFormatWords.end())
    throw BadInput(fmt::format("'{}' is not udp, structured or srv6", printable_name(text)));
  return static_cast<EvFormat>(found - kFormatWords.begin());
}

size_t bytes_used(const engine::EvValue& value) {
  return value.rend() - std::find_if(value.rbegin(), value.rend(), [](uint8_t byte) { return byte != 0; });
}

std::string to_string(const Ev& ev, EvFormat format) {
  if (!ev.is_populated()) return "-";
  // A value that is too wide for its format is still shown whole.
  const size_t used = bytes_used(ev.value);
  if (format == EvFormat::ecmp && used <= 2)
    return fmt::format("p{}/{}", ev.plane, wire::load16(ev.value.data()));
  if (format != EvFormat::srv6 && used <= 4)
    return fmt::format("p{}/{:#010x}", ev.plane, wire::load32(ev.value.data()));
  return fmt::format("p{}/{}{}", ev.plane, half_text(ev.value.data()),
                     used > kHalf ? '+' + half_text(&ev.value[kHalf]) : "");
}

Ev parse_ev(std::string_view text) {
  Ev ev;
  const size_t slash = text.find('/');
  const auto plane = text.starts_with('p') && slash != text.npos
                         ? to_number<uint8_t>(text.substr(1, slash - 1))
                         : std::nullopt;
  if (!plane || *plane >= engine::kMaxPlanes || !parse_value(text.substr(slash + 1), ev.value)) {
    throw BadInput(
        fmt::format("'{}' is not an EV, such as p0/61000, p0/0x0001ee48 or p0/5f00:2:400:801:401:c00::",
                    printable_name(text)));
  }
  ev.plane = *plane;
  return ev;
}

}  // namespace mrc::control
