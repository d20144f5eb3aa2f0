#include "protocol/engine/algorithms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/core/check.hpp"
#include "protocol/engine/congestion/controllers.hpp"
#include "protocol/engine/paths/balancers.hpp"

namespace mrc::engine {
namespace {

template <class Variant>
constexpr std::array<std::string_view, 0> kNames{};
template <class... Algorithms>
constexpr std::array<std::string_view, sizeof...(Algorithms)> kNames<std::variant<Algorithms...>>{
    Algorithms::kName...};

uint8_t place_of(std::string_view name, std::span<const std::string_view> names, std::string_view kind) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw BadInput(fmt::format("'{}' is no {}; choose from {}", name, kind, fmt::join(names, ", ")));
  return static_cast<uint8_t>(found - names.begin());
}

}  // namespace

std::span<const std::string_view> controller_names() { return kNames<AnyController>; }
std::span<const std::string_view> balancer_names() { return kNames<AnyBalancer>; }

ControllerId controller_named(std::string_view name) {
  return ControllerId{place_of(name, controller_names(), "congestion controller")};
}

BalancerId balancer_named(std::string_view name) {
  return BalancerId{place_of(name, balancer_names(), "load balancer")};
}

}  // namespace mrc::engine
