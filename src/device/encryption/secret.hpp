#pragma once

#include <sodium.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "softmrc/error.hpp"

namespace mrc::device {

inline void start_sodium() {
  if (sodium_init() < 0) throw Error("the system has no source of random numbers");
}

// A number that nobody else can guess.
template <class Integer>
Integer secret_number() {
  start_sodium();
  Integer number;
  randombytes_buf(&number, sizeof number);
  return number;
}

// Key material, which is wiped when destroyed.
template <size_t Size>
struct SecretBytes {
  SecretBytes() = default;
  SecretBytes(const SecretBytes&) = default;
  SecretBytes& operator=(const SecretBytes&) = default;
  ~SecretBytes() { sodium_memzero(bytes.data(), Size); }

  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), Size}; }

  std::array<uint8_t, Size> bytes{};
};

using Secret = SecretBytes<32>;

inline Secret random_secret() {
  start_sodium();
  Secret secret;
  randombytes_buf(secret.bytes.data(), secret.bytes.size());
  return secret;
}

inline const uint8_t* raw(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

// Keyed BLAKE2b. Each label gives a secret that says nothing about any other.
template <size_t Size>
Secret derive(const SecretBytes<Size>& from, std::string_view label) {
  Secret secret;
  crypto_generichash(secret.bytes.data(), secret.bytes.size(), raw(label), label.size(), from.bytes.data(),
                     Size);
  return secret;
}

}  // namespace mrc::device
