#include "host/rendezvous/key_exchange.hpp"

#include <fmt/core.h>
#include <sodium.h>

#include <initializer_list>
#include <span>
#include <vector>

#include "base/check.hpp"
#include "softmrc/error.hpp"

namespace mrc::host {
namespace {

static_assert(Cipher::kOverhead == crypto_aead_chacha20poly1305_ietf_ABYTES);
static_assert(KeyExchange::kKeySize == crypto_core_ristretto255_BYTES);
static_assert(KeyExchange::kProofSize == sizeof(Secret::bytes));

using Nonce = std::array<unsigned char, crypto_aead_chacha20poly1305_ietf_NPUBBYTES>;

void start_sodium() {
  if (sodium_init() < 0) throw Error("libsodium could not start");
}

const unsigned char* raw(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* writable(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string_view text_of(const Secret& secret) {
  return {reinterpret_cast<const char*>(secret.bytes.data()), secret.bytes.size()};
}

// BLAKE2b. All parts but the last are of fixed size, so their concatenation is unambiguous.
void hash(std::span<unsigned char> out, std::initializer_list<std::string_view> parts) {
  crypto_generichash_state state;
  crypto_generichash_init(&state, nullptr, 0, out.size());
  for (const std::string_view part : parts) crypto_generichash_update(&state, raw(part), part.size());
  crypto_generichash_final(&state, out.data(), out.size());
  sodium_memzero(&state, sizeof state);
}

Nonce nonce_for(uint64_t count) {
  Nonce nonce{};
  for (size_t index = 0; index < sizeof count; ++index)
    nonce[index] = static_cast<uint8_t>(count >> 8 * index);
  return nonce;
}

std::string preamble() { return std::string(KeyExchange::kMagic) + static_cast<char>(KeyExchange::kVersion); }

}  // namespace

Secret::~Secret() { sodium_memzero(bytes.data(), bytes.size()); }

std::string Cipher::seal(std::string_view plain) {
  std::string sealed(plain.size() + kOverhead, '\0');
  crypto_aead_chacha20poly1305_ietf_encrypt(writable(sealed), nullptr, raw(plain), plain.size(), nullptr, 0,
                                            nullptr, nonce_for(count_++).data(), key_.bytes.data());
  return sealed;
}

std::optional<std::string> Cipher::open(std::string_view sealed) {
  if (sealed.size() < kOverhead) return std::nullopt;
  std::string plain(sealed.size() - kOverhead, '\0');
  if (crypto_aead_chacha20poly1305_ietf_decrypt(writable(plain), nullptr, nullptr, raw(sealed), sealed.size(),
                                                nullptr, 0, nonce_for(count_).data(),
                                                key_.bytes.data()) != 0) {
    return std::nullopt;
  }
  ++count_;
  return plain;
}

KeyExchange::KeyExchange(Role role, std::string_view token) : role_(role) {
  start_sodium();
  std::array<unsigned char, crypto_core_ristretto255_HASHBYTES> seed{};
  hash(seed, {preamble(), "generator", token});
  Secret generator;
  crypto_core_ristretto255_from_hash(generator.bytes.data(), seed.data());
  sodium_memzero(seed.data(), seed.size());

  crypto_core_ristretto255_scalar_random(scalar_.bytes.data());
  std::string key(kKeySize, '\0');
  MRC_CHECK(crypto_scalarmult_ristretto255(writable(key), scalar_.bytes.data(), generator.bytes.data()) == 0);
  hello_ = preamble() + key;
}

void KeyExchange::check_preamble(std::string_view preamble) {
  if (preamble.size() != kPreambleSize || !preamble.starts_with(kMagic)) throw Error("it is not SoftMRC");
  if (const auto version = static_cast<uint8_t>(preamble.back()); version != kVersion) {
    throw Error(
        fmt::format("it speaks version {} of the rendezvous and this end speaks {}", version, kVersion));
  }
}

void KeyExchange::take_key(std::string_view key) {
  Secret point;
  // Refuses the identity, with which a peer would know the secret without the token.
  if (key.size() != kKeySize ||
      crypto_scalarmult_ristretto255(point.bytes.data(), scalar_.bytes.data(), raw(key)) != 0) {
    throw Error("its key is malformed");
  }
  const std::string theirs = preamble().append(key);
  const bool calling = role_ == Role::caller;
  hash(shared_.bytes, {text_of(point), calling ? hello_ : theirs, calling ? theirs : hello_});
}

std::string KeyExchange::proof() const { return std::string(text_of(derive(Purpose::proof, role_))); }

bool KeyExchange::is_peers_proof(std::string_view proof) const {
  return proof.size() == kProofSize &&
         sodium_memcmp(proof.data(), derive(Purpose::proof, peer_role()).bytes.data(), kProofSize) == 0;
}

Cipher KeyExchange::outbound() const { return Cipher(derive(Purpose::messages, role_)); }

Cipher KeyExchange::inbound() const { return Cipher(derive(Purpose::messages, peer_role())); }

Secret KeyExchange::derive(Purpose purpose, Role role) const {
  Secret key;
  const uint64_t label = static_cast<uint64_t>(purpose) << 8 | static_cast<uint64_t>(role);
  crypto_kdf_derive_from_key(key.bytes.data(), key.bytes.size(), label, "mrc-meet", shared_.bytes.data());
  return key;
}

std::string random_hex(size_t bytes) {
  start_sodium();
  std::vector<unsigned char> random(bytes);
  randombytes_buf(random.data(), bytes);
  std::string text(2 * bytes + 1, '\0');
  sodium_bin2hex(text.data(), text.size(), random.data(), bytes);
  text.pop_back();
  return text;
}

}  // namespace mrc::host
