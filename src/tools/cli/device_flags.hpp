#pragma once

#include <optional>

#include "softmrc/device.hpp"
#include "tools/cli/options.hpp"
#include "tools/common/devices.hpp"

namespace mrc::cli {

// The flags of every command that opens a device.
struct DeviceFlags {
  void declare(Options& options);
  std::optional<DeviceOptions> named_device() const { return tools::named_device(device); }

  DeviceOptions device{.planes = {}};  // no planes unless --planes names them
  ConnectionOptions connection;
};

}  // namespace mrc::cli
