#include "device/encryption/choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

namespace mrc::device {

Encryption parse_encryption(std::string_view text) {
  if (text == "on") return Encryption::on;
  if (text == "off") return Encryption::off;
  throw BadInput(fmt::format("'{}' is neither on nor off", text));
}

Encryption encryption_of(const DeviceOptions& options) {
  const char* const text = secure_getenv("MRC_ENCRYPTION");
  if (options.encryption != Encryption::automatic || text == nullptr || *text == '\0')
    return options.encryption;
  try {
    return parse_encryption(text);
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("MRC_ENCRYPTION: {}", error.what()));
  }
}

bool encrypts_without_rendezvous(const DeviceOptions& options, std::span<const LocalPlane> planes) {
  const Encryption choice = encryption_of(options);
  if (token_from_environment().empty()) {
    if (choice == Encryption::on)
      throw BadInput("to encrypt, a verbs program needs the same MRC_TOKEN at both ends");
    return false;
  }
  return wants_encryption(
      choice, std::ranges::all_of(planes, [](const auto& plane) { return is_loopback(plane.ip); }));
}

}  // namespace mrc::device
