#include <gcrypt.h>
#include <gtest/gtest.h>

#include <set>

#include "base/core/random.hpp"
#include "device/encryption/packet_cipher.hpp"
#include "device/encryption/replay_window.hpp"
#include "protocol/wire/bytes.hpp"
#include "protocol/wire/packet_codec.hpp"

namespace mrc::device {
namespace {

using Octets = std::vector<uint8_t>;
constexpr uint32_t kImmediate = 0xa1b2c3d4;

wire::Packet write_of(const Octets& payload, wire::Opcode opcode = wire::Opcode::write_only_immediate) {
  return {{.opcode = opcode, .encrypted = true, .dqp = 9},
          wire::Write{.immediate = has_immediate(opcode) ? kImmediate : 0,
                      .payload_size = static_cast<uint16_t>(payload.size())}};
}

Octets sealed(PacketCipher& cipher, const wire::Packet& packet, const Octets& payload, uint64_t number) {
  Octets bytes(udp_size(packet) - wire::kUdpSize);
  cipher.seal(packet, payload.data(), {.number = number, .qpn = 9}, bytes.data());
  return bytes;
}

std::optional<std::pair<wire::Packet, Octets>> opened(PacketCipher& cipher, const Octets& bytes) {
  wire::Packet packet;
  if (decode_packet(bytes, packet) != wire::DecodeStatus::ok) return std::nullopt;
  Octets scratch(bytes.size());
  const uint8_t* payload = cipher.open(bytes, wire::decode_seal(bytes), packet, scratch.data());
  if (payload == nullptr) return std::nullopt;
  return {{packet, {payload, payload + payload_size(packet)}}};
}

TEST(PacketCipher, EverySizeComesBackAndShowsNeitherDataNorImmediate) {
  PacketCipher sender({});
  PacketCipher receiver({});
  uint64_t number = 0;
  for (const wire::Opcode opcode : {wire::Opcode::write_only, wire::Opcode::write_only_immediate}) {
    for (const size_t size : {0, 1, 3, 4, 12, 15, 16, 17, 255, 256, 4093, 4095, 4096}) {
      const Octets payload(size, 0x77);
      const wire::Packet packet = write_of(payload, opcode);
      const Octets bytes = sealed(sender, packet, payload, number++);
      EXPECT_EQ(opened(receiver, bytes), std::pair(packet, payload)) << size;
      EXPECT_EQ(std::search_n(bytes.begin(), bytes.end(), 4, 0x77), bytes.end());
      EXPECT_NE(wire::load32(&bytes[headers_size(packet.bth) - 4]), kImmediate);
    }
  }
}

TEST(PacketCipher, EachKeyLastsForItsPacketsWhicheverOrderTheyComeIn) {
  constexpr uint64_t kChange = PacketCipher::kPacketsPerKey;
  const Secret secret;
  PacketCipher sender(secret);
  PacketCipher receiver(secret);
  const Octets payload(64, 1);
  const wire::Packet packet = write_of(payload);
  std::set<Octets> ciphertexts;
  for (const uint64_t number :
       {kChange, kChange - 1, kChange + 1, uint64_t{0}, uint64_t{1} << 32, UINT64_MAX}) {
    const Octets bytes = sealed(sender, packet, payload, number);
    EXPECT_EQ(opened(receiver, bytes), std::pair(packet, payload)) << number;
    EXPECT_TRUE(ciphertexts.emplace(bytes.begin() + 40, bytes.begin() + 56).second);
    // The library's own OCB, under the key that the documented rule gives.
    const Secret key = derive(secret, "epoch " + std::to_string(number / kChange));
    Octets nonce(key.bytes.begin() + 16, key.bytes.begin() + 28);
    wire::store64(&nonce[4], number);
    gcry_cipher_hd_t cipher = nullptr;
    ASSERT_EQ(gcry_cipher_open(&cipher, GCRY_CIPHER_AES128, GCRY_CIPHER_MODE_OCB, 0), 0U);
    gcry_cipher_setkey(cipher, key.bytes.data(), 16);
    gcry_cipher_setiv(cipher, nonce.data(), nonce.size());
    gcry_cipher_authenticate(cipher, bytes.data(), 32);
    gcry_cipher_final(cipher);
    Octets plain(4 + payload.size());
    gcry_cipher_decrypt(cipher, plain.data(), plain.size(), &bytes[32], plain.size());
    EXPECT_EQ(gcry_cipher_checktag(cipher, &bytes[bytes.size() - 16], 16), 0U) << number;
    gcry_cipher_close(cipher);
  }
}

TEST(ReplayWindow, AgreesWithASetWithinItsSpanAndRefusesAllBeforeIt) {
  Random random(5);
  ReplayWindow window;
  std::set<uint64_t> seen;
  uint64_t newest = 0;
  for (int step = 0; step < 50'000; ++step) {
    const uint64_t ahead = random.below(random.chance(0.001) ? 3 * ReplayWindow::kSpan : 100);
    const uint64_t back = random.below(random.chance(0.5) ? 200 : 2 * ReplayWindow::kSpan);
    const uint64_t number = newest + ahead - std::min(back, newest + ahead);
    if (seen.contains(number) || number + ReplayWindow::kSpan <= newest) {
      ASSERT_TRUE(window.has_seen(number)) << step;
    } else if (number + ReplayWindow::kSpan - 64 > newest) {
      ASSERT_FALSE(window.has_seen(number)) << step;
      window.record(number);
      seen.insert(number);
      newest = std::max(newest, number);
    }
  }
  EXPECT_GT(newest, 10 * ReplayWindow::kSpan);
}

}  // namespace
}  // namespace mrc::device
