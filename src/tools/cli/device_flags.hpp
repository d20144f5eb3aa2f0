#pragma once

#include <optional>

#include "softmrc/device.hpp"
#include "tools/cli/options.hpp"

namespace mrc::cli {

// The flags of every command that opens a device.
struct DeviceFlags {
  void declare(Options& options);
  // The device, if --planes, --routes, MRC_PLANES or MRC_ROUTES says where it is.
  std::optional<DeviceOptions> named_device() const;

  DeviceOptions device{.planes = {}};  // no planes unless --planes names them
  ConnectionOptions connection;
};

// Opens and closes a device, so that bad options are refused before anybody waits. Loopback stands in
// for a plane that is not known yet.
void try_device(DeviceOptions options);

}  // namespace mrc::cli
