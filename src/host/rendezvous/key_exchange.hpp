#pragma once

// The rendezvous's cryptography, with no I/O.
//
//   caller   -> listener   hello: "SoftMRC", a version byte, an ephemeral public key
//   listener -> caller     hello
//   caller   -> listener   proof
//   listener -> caller     proof, or zeros if the caller's was wrong
//
// The keys are Diffie-Hellman shares in ristretto255 over a generator hashed from the token, the
// construction of CPace. Only ends with the same token arrive at the same secret, and whoever takes
// part without it can test one guess a call. Each end's fresh key is its challenge; the proofs and
// the message keys derive from the secret and both hellos, each under its own label, so nothing can
// be replayed or reflected.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mrc::host {

// Wiped when destroyed.
struct Secret {
  Secret() = default;
  Secret(const Secret&) = default;
  Secret& operator=(const Secret&) = default;
  ~Secret();

  std::array<unsigned char, 32> bytes{};
};

// One direction of a channel. Messages must be opened in the order in which they were sealed.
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

class KeyExchange {
 public:
  enum class Role : uint8_t { caller, listener };

  static constexpr std::string_view kMagic = "SoftMRC";
  static constexpr uint8_t kVersion = 1;
  static constexpr size_t kPreambleSize = kMagic.size() + 1;
  static constexpr size_t kKeySize = 32;
  static constexpr size_t kProofSize = 32;

  KeyExchange(Role role, std::string_view token);

  const std::string& hello() const { return hello_; }

  // The two parts of the peer's hello. Both throw Error if it is not one that we can answer.
  static void check_preamble(std::string_view preamble);
  void take_key(std::string_view key);

  // These need the peer's key.
  std::string proof() const;
  bool is_peers_proof(std::string_view proof) const;
  Cipher outbound() const;
  Cipher inbound() const;

 private:
  enum class Purpose : uint8_t { proof, messages };
  Secret derive(Purpose purpose, Role role) const;
  Role peer_role() const { return role_ == Role::caller ? Role::listener : Role::caller; }

  Role role_;
  Secret scalar_;
  Secret shared_;
  std::string hello_;
};

// In hexadecimal, from the system's secure source.
std::string random_hex(size_t bytes);

}  // namespace mrc::host
