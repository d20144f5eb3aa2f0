#pragma once

// Packets to and from the bytes that follow the UDP header.

#include <cstdint>
#include <span>

#include "protocol/wire/packet.hpp"

namespace mrc::wire {

// Writes the BTH and the opcode's headers, headers_size(packet.bth) bytes, and returns that size.
// The body has to be the opcode's.
uint32_t encode_headers(const Packet& packet, std::span<uint8_t, kMaxHeadersSize> out);

void encode_seal(const Seal& seal, std::span<uint8_t, kSealSize> out);
// `packet` is a whole encrypted one.
Seal decode_seal(std::span<const uint8_t> packet);

enum class DecodeStatus : uint8_t {
  ok,
  truncated,
  bad_length,
  bad_header_version,
  bad_icrc,
  // Whole frames only:
  not_mrc,
  bad_ip_header,
  bad_routing_header,
};

const char* describe(DecodeStatus status);

// `bytes` runs from the BTH through the trailer, which is not checked here. On success the payload
// is payload_size(out) bytes at headers_size(out.bth). An unknown opcode, or a Write whose size
// contradicts its opcode or message, is a success: the responder owes it a NAK.
DecodeStatus decode_packet(std::span<const uint8_t> bytes, Packet& out);

// The same for what a switch left of a packet whose UDP length field reads `udp_length`.
DecodeStatus decode_trimmed_packet(std::span<const uint8_t> bytes, uint16_t udp_length, Packet& out);

}  // namespace mrc::wire
