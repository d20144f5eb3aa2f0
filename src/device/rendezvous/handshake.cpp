#include "device/rendezvous/handshake.hpp"

#include <unistd.h>

#include <cstring>

#include "base/os/socket_owner.hpp"

namespace mrc::device {
namespace {

static_assert(Cipher::kOverhead == crypto_aead_chacha20poly1305_ietf_ABYTES);

uint8_t* writable(std::string& text) { return reinterpret_cast<uint8_t*>(text.data()); }

auto nonce_for(uint64_t count) {
  std::array<uint8_t, crypto_aead_chacha20poly1305_ietf_NPUBBYTES> nonce{};
  std::memcpy(nonce.data(), &count, sizeof count);
  return nonce;
}

}  // namespace

void check_preamble(std::string_view preamble) {
  if (!preamble.starts_with(kMagic)) throw Error("it is not SoftMRC");
  if (preamble < kPreamble) throw Error("it runs an older SoftMRC, which cannot encrypt; upgrade both ends");
  if (preamble > kPreamble) throw Error("it runs a newer SoftMRC; upgrade both ends");
}

void take_share(KeyExchange& keys, std::string_view share) {
  if (!keys.take_share(share)) throw Error("its key is malformed");
}

bool is_another_user(const TcpStream& stream, const RendezvousOptions& options) {
  if (!options.token.empty() && !options.same_user) return false;
  return socket_owner(stream.peer(), stream.local()) != geteuid();
}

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

}  // namespace mrc::device
