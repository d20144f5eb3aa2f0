#pragma once

#include "cli/options.hpp"
#include "softmrc/device.hpp"

namespace mrc::cli {

// The flags of every command that opens a device.
struct DeviceFlags {
  void declare(Options& options);
  // Applies MRC_ROUTES. Returns whether the ports are now known without meeting a peer.
  bool choose_ports();

  DeviceOptions device{.planes = {}};  // no planes unless --planes names them
  ConnectionOptions connection;
};

}  // namespace mrc::cli
