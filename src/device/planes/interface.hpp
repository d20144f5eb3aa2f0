#pragma once

// What the kernel now says of a plane's interface. A plane that has none, as on a memory link, has no limits.

#include <cstdint>

#include "base/os/file_descriptor.hpp"
#include "device/planes/local_plane.hpp"

namespace mrc::device {

constexpr uint32_t kSmallestPayload = 256;
constexpr uint32_t kLargestPayload = 4096;

// What may surround a payload besides MRC's own headers.
struct Overhead {
  bool whole_frames = false;  // taken to have an SRv6 envelope with a routing header
  bool encrypted = false;
};

uint32_t mtu_needed(const LocalPlane& plane, Overhead overhead, uint32_t payload);

// It keeps one socket, so that it still gets answers when the process has run out of descriptors.
class Interfaces {
 public:
  // Throws control::Failure.
  Interfaces();

  bool has_carrier(const LocalPlane& plane) const;
  uint32_t largest_payload(const LocalPlane& plane, Overhead overhead) const;

 private:
  FileDescriptor socket_;
};

}  // namespace mrc::device
