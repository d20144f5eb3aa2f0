#include "protocol/wire/icrc.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/core/check.hpp"
#include "protocol/wire/bytes.hpp"
#include "protocol/wire/crc32.hpp"
#include "protocol/wire/ip_header.hpp"
#include "protocol/wire/packet.hpp"

namespace mrc::wire {
namespace {

constexpr size_t kMaskedBthByte = 4;

// The covered bytes up to the BTH: eight of ones, where InfiniBand has its link header, then IP and UDP.
constexpr size_t kLeadSize = 8;
using Prefix = std::array<uint8_t, kLeadSize + kIpv6Size + kUdpSize>;

// A CRC is linear, so setting bits of BTH byte 4 equals a change of the state four bytes earlier.
// This is that change for each value of the byte. It lets one call run over a packet where it lies.
constexpr auto kBthMaskEffect = [] {
  std::array<uint32_t, 256> effects{};
  for (uint32_t byte = 0; byte < effects.size(); ++byte) {
    uint32_t state = byte ^ 0xff;
    for (size_t bit = 0; bit < 8 * kMaskedBthByte; ++bit)
      state = state >> 31 ? (state ^ kCrc32Polynomial) << 1 | 1 : state << 1;
    effects[byte] = state;
  }
  return effects;
}();

uint32_t crc_from_bth(IcrcSeed seed, std::span<const uint8_t> bytes) {
  return extend_crc32(static_cast<uint32_t>(seed) ^ kBthMaskEffect[bytes[kMaskedBthByte]], bytes);
}

IcrcSeed mask_and_sum(Prefix& prefix, size_t headers_size) {
  store64(prefix.data(), ~0ULL);
  uint8_t* ip = prefix.data() + kLeadSize;
  if (headers_size == kIpv4Size + kUdpSize) {
    ip[1] = ip[8] = 0xff;      // DSCP and ECN; time to live
    store16(ip + 10, 0xffff);  // checksum
  } else {
    store32(ip, load32(ip) | 0x0fffffff);  // DSCP, ECN and flow label
    ip[7] = 0xff;                          // hop limit
  }
  store16(ip + headers_size - 2, 0xffff);  // UDP checksum
  return IcrcSeed{extend_crc32(0, {prefix.data(), kLeadSize + headers_size})};
}

}  // namespace

IcrcSeed icrc_seed(std::span<const uint8_t> ip_and_udp_headers) {
  const size_t size = ip_and_udp_headers.size();
  MRC_CHECK(size == kIpv4Size + kUdpSize || size == kIpv6Size + kUdpSize);
  Prefix prefix{};
  std::copy_n(ip_and_udp_headers.data(), size, prefix.data() + kLeadSize);
  return mask_and_sum(prefix, size);
}

IcrcSeed icrc_seed(const IpAddress& source, const IpAddress& destination, uint16_t source_port,
                   uint16_t destination_port, uint16_t udp_length) {
  Prefix prefix{};
  uint8_t* udp = encode_ip_header({.source = source, .destination = destination},
                                  {IpProtocol::udp, udp_length}, prefix.data() + kLeadSize);
  store16(udp, source_port);
  store16(udp + 2, destination_port);
  store16(udp + 4, udp_length);
  return mask_and_sum(prefix, ip_header_size(destination.version) + kUdpSize);
}

uint32_t write_trailer(IcrcSeed seed, std::span<const uint8_t> headers, std::span<const uint8_t> payload,
                       uint8_t* out) {
  const bool adjacent = headers.data() + headers.size() == payload.data();
  uint32_t crc = adjacent ? crc_from_bth(seed, {headers.data(), headers.size() + payload.size()})
                          : extend_crc32(crc_from_bth(seed, headers), payload);
  const uint32_t pad = pad_size(static_cast<uint32_t>(payload.size()));
  store32(out, 0);
  crc = extend_crc32(crc, {out, pad});
  std::memcpy(out + pad, &crc, kIcrcSize);  // low byte first, unlike every other field
  return pad + kIcrcSize;
}

bool icrc_matches(IcrcSeed seed, std::span<const uint8_t> bytes) {
  if (bytes.size() < kBthSize + kIcrcSize) return false;
  const size_t covered = bytes.size() - kIcrcSize;
  uint32_t sent = 0;
  std::memcpy(&sent, bytes.data() + covered, kIcrcSize);
  return crc_from_bth(seed, bytes.first(covered)) == sent;
}

}  // namespace mrc::wire
