#pragma once

// Tries what SoftMRC needs of this machine. It sends no packet and changes nothing.

#include <cstdint>
#include <string>
#include <vector>

#include "softmrc/device.hpp"

namespace mrc::doctor {

struct Finding {
  // With advice SoftMRC works, but more slowly or without some part.
  enum class Verdict : uint8_t { ok, advice, problem };

  std::string check;
  Verdict verdict = Verdict::ok;
  std::string detail;
  std::string remedy;
};

const char* to_string(Finding::Verdict verdict);

// `mtu` is the payload that is wanted. Needs a process of one thread.
// Throws BadInput if the planes do not exist.
std::vector<Finding> examine(const DeviceOptions& options, uint32_t mtu);

}  // namespace mrc::doctor
