#include "tools/ctl/targets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/text/words.hpp"
#include "device/control/channel.hpp"
#include "fabric/model/address_plan.hpp"

namespace mrc::ctl {

std::vector<Target> all_nics(const fabric::FabricConfig& fabric, const std::filesystem::path& root) {
  using enum engine::EvFormat;
  const fabric::Topology& topology = fabric.topology;
  const bool routed = fabric.forwarding == fabric::Forwarding::srv6;
  const engine::EvFormat own = routed                                          ? srv6
                               : fabric.forwarding == fabric::Forwarding::ecmp ? ecmp
                                                                               : structured;
  std::vector<Target> targets;
  targets.reserve(topology.nics());
  for (uint32_t nic = 0; nic < topology.nics(); ++nic)
    targets.push_back({control::Store(nic_address(topology, nic, 0), root), topology.planes(), {own}});
  return targets;
}

unsigned known_ports(const control::State& state, const Target& target) {
  return std::max<unsigned>(target.ports, std::bit_width(state.closed_ports(engine::kMaxPlanes)));
}

std::optional<control::Store> busier_device(const control::Store& store) {
  if (count_processes(store) != 0) return std::nullopt;
  for (const control::Store& other : control::Store::all()) {
    if (count_processes(other) != 0) return other;
  }
  return std::nullopt;
}

std::string host_name(const std::string& address) {
  const std::optional<IpAddress> ip = parse_ip_address(address);
  const std::optional<fabric::Node> nic = ip ? fabric::nic_at(*ip) : std::nullopt;
  return nic ? fmt::format("nic{}", nic->index) : printable_name(address);
}

std::vector<std::string> hops_of(const control::Ev& ev, engine::EvFormat format) {
  if (format != engine::EvFormat::srv6) return {};
  Ipv6Bytes destination{};
  std::copy_n(ev.value.begin(), destination.size(), destination.begin());
  return fabric::path_names(destination);
}

std::string join_hops(const std::vector<std::string>& hops) { return fmt::to_string(fmt::join(hops, " > ")); }

unsigned parse_plane(std::string_view name, unsigned planes) {
  for (unsigned plane = 0; plane < planes; ++plane) {
    if (name == fmt::format("p{}", plane)) return plane;
  }
  throw BadInput(
      fmt::format("'{}' is not a plane of the device, which has {}", printable_name(name),
                  planes == 1 ? "only p0 (--planes names more)" : fmt::format("p0 to p{}", planes - 1)));
}

}  // namespace mrc::ctl
