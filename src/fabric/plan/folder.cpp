#include "fabric/plan/folder.hpp"

#include <fmt/core.h>

#include "base/text/whole_file.hpp"
#include "fabric/model/element.hpp"
#include "fabric/plan/linux_batch.hpp"
#include "fabric/plan/node_plan.hpp"
#include "fabric/plan/sonic_config.hpp"

namespace mrc::plan {
namespace {

constexpr size_t kLargestTableFile = size_t{16} << 20;

bool is_folder(const std::filesystem::path& path) {
  std::error_code unreadable;
  return is_directory(path, unreadable);
}

}  // namespace

std::filesystem::path Layout::node(uint32_t nic) const { return nodes() / fmt::format("nic{}.toml", nic); }

std::filesystem::path Layout::tables(Dialect dialect) const {
  return root / (dialect == Dialect::sonic ? "sonic" : "linux");
}

std::filesystem::path Layout::table(Dialect dialect, fabric::Node node) const {
  return tables(dialect) / (to_string(node) + (dialect == Dialect::sonic ? ".json" : ".batch"));
}

Configuration::Configuration(const Setting& scenario) : config_(fabric::read_fabric(scenario)) {
  if (const auto seed = scenario.find("seed")) seed_ = seed->integer<uint64_t>(0, INT64_MAX);
}

Configuration Configuration::exported(const std::filesystem::path& folder) {
  const Layout layout{folder};
  const auto refusal = [&](std::string_view cause) {
    return BadInput(fmt::format("'{}' is not a whole export of 'mrc plan': {}", folder.string(), cause));
  };
  if (!is_folder(folder)) throw refusal("there is no such folder");
  if (std::error_code unreadable; !exists(layout.scenario(), unreadable))
    throw refusal("it has no scenario.toml");
  Configuration result(Setting::read_file(layout.scenario()));
  result.layout_ = layout;
  for (const Dialect dialect : {Dialect::linux_batch, Dialect::sonic}) {
    if (is_folder(layout.tables(dialect))) result.dialects_.push_back(dialect);
  }
  if (result.dialects_.empty()) throw refusal("it has no switch tables, in linux/ or sonic/");
  if (!is_folder(layout.nodes())) throw refusal("it has no route files, in nodes/");
  return result;
}

Configuration Configuration::at(const std::filesystem::path& folder_or_scenario) {
  return is_folder(folder_or_scenario) ? exported(folder_or_scenario)
                                       : Configuration(Setting::read_file(folder_or_scenario));
}

fabric::SwitchTable Configuration::table(fabric::Node node) const {
  return dialects_.empty() ? make_switch_table(topology(), node, config_.forwarding, seed_)
                           : table(node, dialects_.front());
}

fabric::SwitchTable Configuration::table(fabric::Node node, Dialect dialect) const {
  const std::string file = layout_.table(dialect, node);
  const std::string text = read_whole_file(file, kLargestTableFile);
  fabric::SwitchTable result =
      dialect == Dialect::sonic
          ? parse_sonic_config(text, file, config_, node)
          : parse_linux_batch(text, file, topology().ports(node.tier), link_mtu(config_));
  result.hash_seed = hash_seed(node, seed_);
  return result;
}

fabric::NodeRoutes Configuration::routes(uint32_t nic) const {
  if (dialects_.empty()) return plan_node(config_, nic);
  const std::string file = layout_.node(nic);
  fabric::NodeRoutes result = fabric::read_node_routes(file);
  if (result.name != fmt::format("nic{}", nic) || result.ports.size() != topology().planes())
    throw BadInput(fmt::format("{}: it must be named nic{}, and have a port on each plane", file, nic));
  return result;
}

}  // namespace mrc::plan
