#include <fmt/format.h>

#include <cstdlib>

#include "device/encryption/secret.hpp"
#include "softmrc/rendezvous.hpp"

namespace mrc {

std::string token_from_environment() {
  const char* token = secure_getenv("MRC_TOKEN");
  return token != nullptr ? token : "";
}

std::string make_token() {
  return fmt::format("{:02x}", fmt::join(device::secret_number<std::array<uint8_t, 16>>(), ""));
}

}  // namespace mrc
