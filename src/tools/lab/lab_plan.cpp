#include "tools/lab/lab_plan.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "fabric/plan/folder.hpp"
#include "tools/lab/control_socket.hpp"
#include "tools/lab/live_fabric.hpp"

namespace mrc::lab {
namespace {

void check_size(const fabric::Topology& topology, LabOptions::Link link) {
  const uint32_t hosts = topology.nics();
  if (hosts > kMaxMemoryHosts) {
    throw BadInput(
        fmt::format("{} NICs are too many for a lab, which has up to {} hosts, or {} with --link memory",
                    hosts, kMaxVethHosts, kMaxMemoryHosts));
  }
  if (link == LabOptions::Link::veth && (hosts > kMaxVethHosts || hosts * topology.planes() > kMaxVeths)) {
    throw BadInput(
        fmt::format("{} NICs on {} planes are too many for a lab, which has up to {} hosts and {} NIC links; "
                    "--link memory takes {} hosts",
                    hosts, topology.planes(), kMaxVethHosts, kMaxVeths, kMaxMemoryHosts));
  }
}

LabTables tables_of(const plan::Configuration& folder) {
  const fabric::Topology& topology = folder.topology();
  LabTables tables;
  for (uint32_t number = 0; number < topology.switch_count(); ++number)
    tables.switches.push_back(folder.table(topology.switch_at(number)));
  for (uint32_t nic = 0; nic < topology.nics(); ++nic) tables.nodes.push_back(folder.routes(nic));
  return tables;
}

}  // namespace

LabPlan LabPlan::read(LabOptions options) {
  check_lab_name(options.name);
  std::optional<plan::Configuration> exported;
  if (std::error_code absent; std::filesystem::is_directory(options.file, absent))
    options.file = exported.emplace(plan::Configuration::exported(options.file)).layout().scenario();
  const Setting scenario = Setting::read_file(options.file);
  LabPlan plan{.options = std::move(options), .config = fabric::read_fabric(scenario)};
  scenario.get("fabric").get("nics").blame([&] { check_size(plan.config.topology, plan.options.link); });
  if (const auto seed = scenario.find("seed")) plan.seed = seed->integer<uint64_t>(0, INT64_MAX);
  if (exported) plan.tables = tables_of(*exported);
  plan.scenario = scenario.to_toml();

  std::error_code absent;
  if (std::filesystem::equivalent(plan.options.file, plan.options.capture_path, absent)) {
    throw BadInput(fmt::format("the capture would overwrite {}", plan.options.file));
  }
  plan.options.file = std::filesystem::absolute(plan.options.file);
  if (!plan.options.capture_path.empty())
    plan.options.capture_path = checked_capture_path(plan.options.capture_path);
  return plan;
}

}  // namespace mrc::lab
