#include "tools/common/devices.hpp"

#include "device/encryption/choice.hpp"
#include "softmrc/error.hpp"

namespace mrc::tools {
namespace {

std::string complaint_about(const DeviceOptions& options) {
  try {
    const Device trial(options);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

std::optional<DeviceOptions> named_device(const DeviceOptions& device) {
  if (!device.planes.empty() && !device.routes.empty())
    throw BadInput("give --planes or --routes, not both: a route file names its own ports");
  DeviceOptions options = device;
  if (!options.planes.empty() || !options.routes.empty()) return options;
  const std::optional<DeviceOptions> inherited = DeviceOptions::from_environment();
  if (!inherited) return std::nullopt;
  options.routes = inherited->routes;
  if (options.routes.empty()) options.planes = inherited->planes;
  return options;
}

void try_device(DeviceOptions options) {
  options.encryption = device::encryption_of(options);
  if (!options.planes.empty() || !options.routes.empty()) {
    const Device trial(options);
    return;
  }
  const DeviceOptions plain;
  options.planes = plain.planes;
  // Loopback may be down, and the options are not to blame for that.
  const std::string complaint = complaint_about(options);
  if (!complaint.empty() && complaint != complaint_about(plain)) throw BadInput(complaint);
}

Device device_towards(Rendezvous& rendezvous, DeviceOptions options) {
  options.planes = {rendezvous.local_address()};
  try {
    return Device(options);
  } catch (const Error& error) {
    rendezvous.refuse(error.what());
    throw;
  }
}

}  // namespace mrc::tools
