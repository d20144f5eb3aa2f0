#include <cstdlib>

#include "softmrc/device.hpp"

namespace mrc {

std::optional<DeviceOptions> DeviceOptions::from_environment() {
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  if (const std::string list = variable("MRC_PLANES"); !list.empty()) {
    DeviceOptions options{.planes = {""}};
    for (const char letter : list) {
      if (letter == ',') options.planes.emplace_back();
      if (letter != ',' && letter != ' ') options.planes.back() += letter;
    }
    return options;
  }
  if (std::string routes = variable("MRC_ROUTES"); !routes.empty()) return {{.routes = std::move(routes)}};
  return std::nullopt;
}

}  // namespace mrc
