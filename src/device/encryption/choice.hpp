#pragma once

#include <span>
#include <string_view>

#include "device/planes/local_plane.hpp"
#include "softmrc/device.hpp"

namespace mrc::device {

// "on" or "off". Throws BadInput.
Encryption parse_encryption(std::string_view text);

// What the options say or, if they leave it automatic, MRC_ENCRYPTION. Throws BadInput.
Encryption encryption_of(const DeviceOptions& options);

constexpr bool wants_encryption(Encryption choice, bool both_on_loopback) {
  return choice == Encryption::on || (choice == Encryption::automatic && !both_on_loopback);
}

// For verbs programs, whose keys come from MRC_TOKEN, and whose peers are on loopback only if they are
// themselves. Throws BadInput if encryption is asked for and there is no token.
bool encrypts_without_rendezvous(const DeviceOptions& options, std::span<const LocalPlane> planes);

}  // namespace mrc::device
