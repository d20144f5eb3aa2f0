#pragma once

// From the options that a user gave to a device.

#include <optional>

#include "softmrc/device.hpp"
#include "softmrc/rendezvous.hpp"

namespace mrc::tools {

// The device, if --planes, --routes, MRC_PLANES or MRC_ROUTES says where it is.
std::optional<DeviceOptions> named_device(const DeviceOptions& device);

// Opens and closes a device, so that bad options are refused before anybody waits. Loopback stands in
// for a plane that is not known yet.
void try_device(DeviceOptions options);

// With one plane, the address on which the peer was met. The peer is told if it cannot be opened.
Device device_towards(Rendezvous& rendezvous, DeviceOptions options);

}  // namespace mrc::tools
