#pragma once

// Frames and byte helpers that the wire tests share.

#include <string>
#include <string_view>
#include <vector>

#include "protocol/wire/frame_codec.hpp"

namespace mrc::wire::samples {

using Bytes = std::vector<uint8_t>;

// Spaces may part the bytes.
inline Bytes from_hex(std::string_view text) {
  Bytes bytes;
  for (size_t at = 0; (at = text.find_first_not_of(' ', at)) != std::string_view::npos; at += 2)
    bytes.push_back(static_cast<uint8_t>(std::stoi(std::string{text.substr(at, 2)}, nullptr, 16)));
  return bytes;
}

inline std::string to_hex(std::span<const uint8_t> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

inline std::string hex(std::string_view spaced) { return to_hex(from_hex(spaced)); }

inline IpAddress address(std::string_view text) { return parse_ip_address(text).value(); }

inline Bytes encode(const Frame& frame) {
  Bytes bytes(frame_size(frame), 0xee);
  encode_frame(frame, bytes);
  return bytes;
}

enum class Carrier : uint8_t { ipv4, ipv6, srv6, srv6_with_srh, srv6_around_ipv4 };

inline constexpr std::array kCarriers{Carrier::ipv4, Carrier::ipv6, Carrier::srv6, Carrier::srv6_with_srh,
                                      Carrier::srv6_around_ipv4};

constexpr std::array<uint8_t, 5> kPayload{'p', 'l', 'a', 'n', 'e'};
constexpr Ipv6Bytes kSecondContainer{0xfd, 0x00, 0x00, 0x01, 0x00, 0x0c, 0x00, 0x0d};

inline Encapsulation encapsulation(Carrier carrier) {
  const bool v4 = carrier == Carrier::ipv4 || carrier == Carrier::srv6_around_ipv4;
  Encapsulation headers{.ethernet = {.destination = {2, 0, 0, 0, 0, 0xb}, .source = {2, 0, 0, 0, 0, 0xa}},
                        .ip = {.source = address(v4 ? "10.0.0.1" : "fd01::1"),
                               .destination = address(v4 ? "10.0.0.2" : "fd01::2")}};
  if (carrier >= Carrier::srv6)
    headers.envelope = {.ip = {.source = address("fd00:1:1::"), .destination = address("fd00:1:a:b::")}};
  if (carrier == Carrier::srv6_with_srh)
    headers.envelope->routing = RoutingHeader{.segments = kSecondContainer, .segments_left = 1};
  headers.set_entropy(0x1234c001);
  headers.set_traffic_class(TrafficClass::trimmable, {});
  return headers;
}

inline Frame write_frame(Carrier carrier) {
  return {.encapsulation = encapsulation(carrier),
          .packet = {{.opcode = Opcode::write_only, .has_tseth = true, .dqp = 0x111213, .psn = Psn{0x212223}},
                     Write{.address = 0x3132333435363738,
                           .key = 0x41424344,
                           .message_size = kPayload.size(),
                           .msn = 0x5152,
                           .timestamp = {.ticks = 0x6162, .present = true},
                           .payload_size = kPayload.size()}},
          .payload = kPayload};
}

}  // namespace mrc::wire::samples
