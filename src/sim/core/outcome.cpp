#include "sim/core/outcome.hpp"

#include <fmt/core.h>

#include "base/core/suggest.hpp"
#include "base/core/units.hpp"

namespace mrc::sim {
namespace {

constexpr size_t kFailuresNamed = 5;

void add_details(Tally& tally, results::Results& results) {
  std::vector<results::PathEvent>& events = results.path_events = std::move(tally.path_events);
  results.series = tally.series.finish(results.finish);
  std::sort(results.links.begin(), results.links.end(), [](const results::Link& a, const results::Link& b) {
    return std::tie(a.port.node.plane, a.port.node.tier, a.port.node.index, a.port.number) <
           std::tie(b.port.node.plane, b.port.node.tier, b.port.node.index, b.port.number);
  });
  // One flow's events of one instant can be on two threads' lists, so every field has a say.
  const auto key = [](const results::PathEvent& event) {
    return std::tuple{event.time, event.flow, event.plane, event.ev.value_or(UINT16_MAX), !event.good};
  };
  std::sort(events.begin(), events.end(), [&](const auto& a, const auto& b) { return key(a) < key(b); });
  events.resize(std::min(events.size(), results::Results::kMaxPathEvents));
}

void name_failures(std::vector<Failure>& failures, results::Results& results) {
  std::vector<std::string>& problems = results.problems;
  std::sort(failures.begin(), failures.end(), [](const Failure& a, const Failure& b) {
    return std::tie(a.time, a.flow) < std::tie(b.time, b.flow);
  });
  for (size_t at = 0; at < std::min(failures.size(), kFailuresNamed); ++at) {
    const results::Flow& flow = results.flows[failures[at].flow];
    problems.push_back(fmt::format("the flow from nic{} to nic{} failed at {}: {}", flow.from, flow.to,
                                   format_duration(to_time(failures[at].time)), failures[at].cause));
  }
  if (failures.size() > kFailuresNamed)
    problems.push_back(fmt::format("{} more flows failed", failures.size() - kFailuresNamed));
}

}  // namespace

void add_outcome(World& world, results::Results& results) {
  Tally& tally = world.tallies.front();
  if (world.options.details) add_details(tally, results);

  const std::string finish = format_duration(to_time(results.finish));
  if (results.interrupted) results.problems.push_back("interrupted at " + finish);
  name_failures(tally.failures, results);
  bool work_left = false;
  for (size_t index = 0; index < world.workloads.size(); ++index) {
    const workload::Workload& workload = *world.workloads[index];
    const scenario::Traffic& asked = world.scenario.traffic[index];
    results::Traffic traffic{.name = asked.name,
                             .pattern = asked.pattern,
                             .first_flow = world.first_flow[index],
                             .flows = world.first_flow[index + 1] - world.first_flow[index],
                             .endless = !workload.demand().bytes};
    const auto flows = std::span{results.flows}.subspan(traffic.first_flow, traffic.flows);
    for (const std::string& undone : workload.report(results.finish, flows, traffic)) {
      results.problems.push_back(fmt::format("traffic {} ({}): {}", index, in_quotes(asked.name), undone));
      work_left = true;
    }
    results.traffic.push_back(std::move(traffic));
  }
  if (work_left && !results.interrupted &&
      results.finish == world.scenario.duration.value_or(scenario::kLatestTime)) {
    results.problems.push_back(
        fmt::format(world.scenario.duration
                        ? fmt::runtime("the run ended at its duration of {}; raise that, or leave it out")
                        : fmt::runtime("the run ended at the limit of {}"),
                    finish));
  }
  results.complete = results.problems.empty();
}

}  // namespace mrc::sim
