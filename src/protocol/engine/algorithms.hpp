#pragma once

// The congestion controllers and load balancers, by name.

#include <cstdint>
#include <span>
#include <string_view>

namespace mrc::engine {

// Places in the lists of names. The first of each is the default.
enum class ControllerId : uint8_t {};
enum class BalancerId : uint8_t {};

std::span<const std::string_view> controller_names();
std::span<const std::string_view> balancer_names();

// These throw BadInput, with the names that there are.
ControllerId controller_named(std::string_view name);
BalancerId balancer_named(std::string_view name);

inline std::string_view name_of(ControllerId id) { return controller_names()[static_cast<size_t>(id)]; }
inline std::string_view name_of(BalancerId id) { return balancer_names()[static_cast<size_t>(id)]; }

}  // namespace mrc::engine
