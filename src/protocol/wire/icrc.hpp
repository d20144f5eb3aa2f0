#pragma once

// RoCEv2's invariant CRC. It is computed in two steps so that a burst pays for its IP and UDP headers once.

#include <cstdint>
#include <span>

#include "base/core/address.hpp"

namespace mrc::wire {

enum class IcrcSeed : uint32_t {};

// The state after the IP and UDP headers, given as they are on the wire.
IcrcSeed icrc_seed(std::span<const uint8_t> ip_and_udp_headers);

// The same where a socket hides those headers. IPv4 is taken to have DF set and identification 0.
IcrcSeed icrc_seed(const IpAddress& source, const IpAddress& destination, uint16_t source_port,
                   uint16_t destination_port, uint16_t udp_length);

// Writes the pad and the iCRC that follow `headers` (from the BTH on) and `payload`.
// `out` has room for 7 bytes. Returns how many were written.
uint32_t write_trailer(IcrcSeed seed, std::span<const uint8_t> headers, std::span<const uint8_t> payload,
                       uint8_t* out);

// `bytes` runs from the BTH through the iCRC. Too few of them fail the check.
bool icrc_matches(IcrcSeed seed, std::span<const uint8_t> bytes);

}  // namespace mrc::wire
