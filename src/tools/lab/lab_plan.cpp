#include "lab/lab_plan.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "lab/control_socket.hpp"
#include "lab/live_fabric.hpp"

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

}  // namespace

LabPlan LabPlan::read(LabOptions options) {
  check_lab_name(options.name);
  const Setting scenario = Setting::read_file(options.file);
  LabPlan plan{.options = std::move(options), .config = fabric::read_fabric(scenario)};
  scenario.get("fabric").get("nics").blame([&] { check_size(plan.config.topology, plan.options.link); });
  if (const auto seed = scenario.find("seed")) plan.seed = seed->integer<uint64_t>(0, INT64_MAX);
  if (plan.options.read_tables) plan.tables = plan.options.read_tables();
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
