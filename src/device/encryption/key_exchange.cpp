#include "device/encryption/key_exchange.hpp"

#include <algorithm>
#include <initializer_list>

#include "base/core/check.hpp"

namespace mrc::device {
namespace {

static_assert(KeyExchange::kShareSize == crypto_core_ristretto255_BYTES);
static_assert(KeyExchange::kProofSize == sizeof(Secret::bytes));

constexpr std::string_view kDomain = "CPaceRistretto255";
constexpr std::string_view kSessionKeyDomain = "CPaceRistretto255_ISK";
constexpr size_t kHashBlockSize = 128;

std::string leb128(size_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

// SHA-512 of the draft's lv_cat, which puts its length before each part.
SecretBytes<64> hash_parts(std::initializer_list<std::string_view> parts) {
  crypto_hash_sha512_state state;
  crypto_hash_sha512_init(&state);
  for (const std::string_view part : parts) {
    const std::string length = leb128(part.size());
    crypto_hash_sha512_update(&state, raw(length), length.size());
    crypto_hash_sha512_update(&state, raw(part), part.size());
  }
  SecretBytes<64> hash;
  crypto_hash_sha512_final(&state, hash.bytes.data());
  return hash;
}

// The padding gives the token a block of the hash to itself.
Secret generator_of(const KeyExchange::Inputs& inputs) {
  const size_t used = 1 + kDomain.size() + leb128(inputs.token.size()).size() + inputs.token.size() + 1;
  const std::string padding(kHashBlockSize - std::min(used, kHashBlockSize), '\0');
  Secret generator;
  crypto_core_ristretto255_from_hash(
      generator.bytes.data(),
      hash_parts({kDomain, inputs.token, padding, inputs.channel, inputs.session}).bytes.data());
  return generator;
}

}  // namespace

Secret KeyExchange::random_scalar() {
  start_sodium();
  Secret scalar;
  crypto_core_ristretto255_scalar_random(scalar.bytes.data());
  return scalar;
}

KeyExchange::KeyExchange(Role role, const Inputs& inputs, const Secret& scalar)
    : role_(role),
      scalar_(scalar),
      share_(kShareSize, '\0'),
      session_(inputs.session),
      callers_data_(inputs.callers_data),
      listeners_data_(inputs.listeners_data) {
  MRC_CHECK(crypto_scalarmult_ristretto255(reinterpret_cast<uint8_t*>(share_.data()), scalar_.bytes.data(),
                                           generator_of(inputs).bytes.data()) == 0);
}

bool KeyExchange::take_share(std::string_view theirs) {
  Secret point;
  const bool is_sound =
      theirs.size() == kShareSize &&
      crypto_scalarmult_ristretto255(point.bytes.data(), scalar_.bytes.data(), raw(theirs)) == 0;
  scalar_ = {};  // a second share would give the identity, and so be refused
  if (!is_sound) return false;
  const bool calling = role_ == Role::caller;
  session_key_ = hash_parts({kSessionKeyDomain, session_, point.text(), calling ? share_ : theirs,
                             callers_data_, calling ? theirs : share_, listeners_data_});
  return true;
}

bool KeyExchange::is_peers_proof(std::string_view proof) const {
  return proof.size() == kProofSize &&
         sodium_memcmp(proof.data(), secret_of(peer_role(), "proof").bytes.data(), kProofSize) == 0;
}

Secret KeyExchange::secret_of(Role role, std::string_view purpose) const {
  return derive(session_key_, std::string(role == Role::caller ? "caller " : "listener ").append(purpose));
}

}  // namespace mrc::device
