#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "device/encryption/secret.hpp"
#include "protocol/wire/packet.hpp"

struct gcry_cipher_handle;

namespace mrc::device {

// One direction of a connection, under AES-128 in OCB mode (RFC 7253). A packet's data and immediate are
// encrypted, and its headers authenticated, so that switches can trim it and captures explain it.
class PacketCipher {
 public:
  // A key then covers at most 2^32 blocks, where the RFC allows 2^48.
  static constexpr uint64_t kPacketsPerKey = uint64_t{1} << 24;

  explicit PacketCipher(const Secret& secret);

  // Writes the packet from its BTH on, udp_size(packet) - kUdpSize bytes. No `seal.number` may be used twice.
  void seal(const wire::Packet& packet, const uint8_t* payload, const wire::Seal& seal, uint8_t* out);

  // `bytes` decoded as `packet`. If they are authentic, this gives the packet its immediate and returns its
  // payload, which lies in `scratch`; otherwise null. `scratch` has room for `bytes`.
  const uint8_t* open(std::span<const uint8_t> bytes, const wire::Seal& seal, wire::Packet& packet,
                      uint8_t* scratch);

 private:
  void begin(const wire::Seal& seal, std::span<const uint8_t> headers);

  Secret secret_;
  std::unique_ptr<gcry_cipher_handle, void (*)(gcry_cipher_handle*)> cipher_;
  uint64_t epoch_ = UINT64_MAX;  // whose key `cipher_` has
  uint32_t salt_ = 0;            // the start of its nonces
};

}  // namespace mrc::device
