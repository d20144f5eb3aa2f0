#include "device/datapath/algorithms.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "base/core/check.hpp"

namespace mrc::device {
namespace {

template <class Id>
Id choose(const std::string& option, const char* variable, Id (*named)(std::string_view)) {
  if (!option.empty()) return named(option);
  const char* const text = secure_getenv(variable);
  if (text == nullptr || *text == '\0') return {};
  try {
    return named(text);
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", variable, error.what()));
  }
}

}  // namespace

Algorithms algorithms_of(const DeviceOptions& options) {
  return {choose(options.congestion, "MRC_CONGESTION", engine::controller_named),
          choose(options.balancing, "MRC_BALANCING", engine::balancer_named)};
}

}  // namespace mrc::device
