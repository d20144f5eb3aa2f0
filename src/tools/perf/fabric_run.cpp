#include "tools/perf/fabric_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/units.hpp"
#include "tools/lab/embedded_fabric.hpp"
#include "tools/lab/switch_network.hpp"

namespace mrc::perf {
namespace {

bool is_permanent(const fabric::Fault& fault) {
  return fault.at == Time{} && fault.until == kNever && fault.kind != fabric::FaultKind::reboot;
}

Duration longest_pause(const Result& result) {
  Duration longest{};
  for (const Step& step : result.steps) {
    longest = std::max(longest, step.latency ? 2 * step.latency->max : step.forward.longest_pause);
    if (step.reverse) longest = std::max(longest, step.reverse->longest_pause);
  }
  return longest;
}

}  // namespace

FabricRun::FabricRun(const std::string& file) : config_(fabric::read_fabric_file(file)) {
  const fabric::Topology& topology = config_.topology;
  if (topology.nics() < 2) throw BadInput(file + ": a measurement needs a fabric of at least 2 NICs");
  target_ = std::max((topology.leaves() - 1) * topology.nics_per_leaf(), 1U);
  for (const fabric::Fault& fault : config_.faults) lab::check_live_fault(config_, fault);
}

Result FabricRun::run(const Plan& plan, Options options) {
  fabric::FabricConfig at_first = config_;
  std::erase_if(at_first.faults, std::not_fn(is_permanent));
  lab::LiveFabric fabric(at_first, {});
  options.on_start = [&] {
    for (const fabric::Fault& fault : config_.faults)
      if (!is_permanent(fault)) fabric.inject(fault);
  };
  Result result = run_attached(plan, options, embed_nic(fabric, 0), embed_nic(fabric, target_));
  counters_ = fabric.status().counters({});
  return result;
}

std::string FabricRun::text(const Result& result) const {
  return fmt::format(
      "From nic0 to nic{}: longest pause {}, {} EVs retired; the fabric marked {} frames, trimmed {} and "
      "dropped {}\n",
      target_, format_duration(longest_pause(result)), result.device.evs_retired, counters_.marked,
      counters_.trimmed, counters_.all_drops());
}

Json FabricRun::json(const Result& result) const {
  return Json::object({{"longest_pause_ms", to_seconds(longest_pause(result)) * 1e3},
                       {"evs_retired", result.device.evs_retired},
                       {"fabric", Json::object({{"from", "nic0"},
                                                {"to", fmt::format("nic{}", target_)},
                                                {"marked", counters_.marked},
                                                {"trimmed", counters_.trimmed},
                                                {"dropped", counters_.all_drops()}})}});
}

}  // namespace mrc::perf
