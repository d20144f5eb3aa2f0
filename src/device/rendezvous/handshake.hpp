#pragma once

// How a rendezvous begins.
//
//   caller   -> listener   hello: "SoftMRC", a version byte, and its share of a key exchange
//   listener -> caller     hello
//   caller   -> listener   proof
//   listener -> caller     proof, or a Refusal and zeros

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/os/tcp.hpp"
#include "device/encryption/key_exchange.hpp"
#include "softmrc/rendezvous.hpp"

namespace mrc::device {

constexpr std::string_view kMagic = "SoftMRC";
constexpr std::string_view kPreamble = "SoftMRC\x02";

enum class Refusal : char { wrong_token, another_user };

inline std::string in_place_of_proof(Refusal refusal) {
  return static_cast<char>(refusal) + std::string(KeyExchange::kProofSize - 1, '\0');
}

inline KeyExchange start_handshake(KeyExchange::Role role, std::string_view token) {
  return {role, {.token = token, .channel = kPreamble}};
}

inline std::string hello_of(const KeyExchange& keys) { return std::string(kPreamble) + keys.share(); }

// The two parts of the peer's hello. Both throw Error if it is not one that we can answer.
void check_preamble(std::string_view preamble);
void take_share(KeyExchange& keys, std::string_view share);

// Whether the options keep out the owner of the stream's other end, which must have sent something.
bool is_another_user(const TcpStream& stream, const RendezvousOptions& options);

// One direction of the channel that follows. Messages must be opened in the order in which they were sealed.
class Cipher {
 public:
  static constexpr size_t kOverhead = 16;

  explicit Cipher(const Secret& key) : key_(key) {}

  std::string seal(std::string_view plain);
  std::optional<std::string> open(std::string_view sealed);

 private:
  Secret key_;
  uint64_t count_ = 0;
};

}  // namespace mrc::device
