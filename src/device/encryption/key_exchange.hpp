#pragma once

// CPace (draft-irtf-cfrg-cpace) with ristretto255 and SHA-512, between an initiator and a responder. It does
// no I/O.
//
// Each end sends a Diffie-Hellman share over a generator that is hashed from the token. Only ends with the
// same token arrive at the same key. A recording allows no guess at the token, and taking part allows one.

#include <cstdint>
#include <string>
#include <string_view>

#include "device/encryption/secret.hpp"

namespace mrc::device {

class KeyExchange {
 public:
  enum class Role : uint8_t { caller, listener };

  static constexpr size_t kShareSize = 32;
  static constexpr size_t kProofSize = 32;

  // What both ends must agree on. The draft's names are in the comments.
  struct Inputs {
    std::string_view token;             // PRS
    std::string_view channel;           // CI
    std::string_view session{};         // sid
    std::string_view callers_data{};    // ADa
    std::string_view listeners_data{};  // ADb
  };

  // An exchange is good for one peer's share.
  KeyExchange(Role role, const Inputs& inputs, const Secret& scalar = random_scalar());

  const std::string& share() const { return share_; }
  // Returns false for one that is no point of the group, or that would give the key without the token.
  [[nodiscard]] bool take_share(std::string_view theirs);

  // These need the peer's share. Each role has its own proof and secret, so that nothing can be reflected.
  const SecretBytes<64>& session_key() const { return session_key_; }  // ISK
  std::string proof() const { return std::string(secret_of(role_, "proof").text()); }
  bool is_peers_proof(std::string_view proof) const;
  Secret outbound() const { return secret_of(role_, "traffic"); }
  Secret inbound() const { return secret_of(peer_role(), "traffic"); }

 private:
  static Secret random_scalar();
  Secret secret_of(Role role, std::string_view purpose) const;
  Role peer_role() const { return role_ == Role::caller ? Role::listener : Role::caller; }

  Role role_;
  Secret scalar_;
  SecretBytes<64> session_key_;
  std::string share_;
  std::string session_;
  std::string callers_data_;
  std::string listeners_data_;
};

}  // namespace mrc::device
