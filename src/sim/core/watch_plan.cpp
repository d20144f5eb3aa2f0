#include "sim/core/watch_plan.hpp"

#include <fmt/core.h>

#include <map>

#include "base/core/units.hpp"
#include "sim/core/world.hpp"

namespace mrc::sim {
namespace {

using scenario::FlowChoice;
using scenario::kMostWatched;

constexpr int64_t kWatchedIntervalsByDefault = 1000;

using FlowsByEnds = std::map<std::pair<uint32_t, uint32_t>, std::vector<uint32_t>>;

// A workload knows its flows' ends only once it has begun, which the world's own must not do yet.
FlowsByEnds find_flows_by_ends(const World& world) {
  FlowsByEnds found;
  for (const FlowChoice& choice : world.scenario.watch.flows) {
    if (const auto* ends = std::get_if<FlowChoice::Between>(&choice.which)) found[{ends->from, ends->to}];
  }
  for (size_t traffic = 0; !found.empty() && traffic < world.workloads.size(); ++traffic) {
    const auto copy = workload::make_workload(world.scenario, traffic);
    copy->begin([](uint32_t /*nic*/, Ticks /*at*/, uint64_t /*token*/) {});
    const uint32_t first = world.first_flow[traffic];
    for (uint32_t flow = first; flow < world.first_flow[traffic + 1]; ++flow) {
      const workload::Ends ends = copy->ends(flow - first);
      if (const auto wanted = found.find({ends.from, ends.to}); wanted != found.end())
        wanted->second.push_back(flow);
    }
  }
  return found;
}

std::vector<uint32_t> flows_chosen(const FlowChoice& choice, const FlowsByEnds& by_ends, const World& world) {
  if (const auto* number = std::get_if<uint32_t>(&choice.which)) {
    if (*number < world.first_flow.back()) return {*number};
    choice.place.fail(
        fmt::format("there is no flow {}; the run has {}, counted from 0", *number, world.first_flow.back()));
  }
  if (const auto* ends = std::get_if<FlowChoice::Between>(&choice.which)) {
    const std::vector<uint32_t>& flows = by_ends.at({ends->from, ends->to});
    if (!flows.empty()) return flows;
    choice.place.fail(fmt::format("no flow goes from nic{} to nic{}; flows.csv lists those that there are",
                                  ends->from, ends->to));
  }
  std::vector<uint32_t> flows;
  for (size_t traffic = 0; traffic < world.workloads.size(); ++traffic) {
    if (world.scenario.traffic[traffic].name != std::get<std::string>(choice.which)) continue;
    for (uint32_t flow = world.first_flow[traffic]; flow < world.first_flow[traffic + 1]; ++flow)
      flows.push_back(flow);
  }
  return flows;
}

std::vector<uint32_t> watched_flows(const World& world) {
  const FlowsByEnds by_ends = find_flows_by_ends(world);
  std::vector<uint32_t> flows;
  for (const FlowChoice& choice : world.scenario.watch.flows) {
    for (const uint32_t flow : flows_chosen(choice, by_ends, world)) {
      if (std::ranges::find(flows, flow) == flows.end()) flows.push_back(flow);
      if (flows.size() <= kMostWatched) continue;
      choice.place.fail(fmt::format(
          R"(with this there are more than the limit of {} flows; name single ones, as in "nic3->nic0")",
          kMostWatched));
    }
  }
  return flows;
}

}  // namespace

WatchPlan plan_watch(const World& world) {
  const scenario::Watch& watch = world.scenario.watch;
  WatchPlan plan{.flows = watched_flows(world)};
  const int64_t watched = std::ssize(watch.ports) + std::ssize(plan.flows);
  if (watched == 0) return plan;
  const std::optional<Duration> asked = watch.interval ? watch.interval : world.scenario.interval;
  plan.interval = asked.value_or(1us);
  plan.most_intervals = scenario::kMostWatchedRows / watched;
  if (!asked) plan.most_intervals = std::min(plan.most_intervals, kWatchedIntervalsByDefault);

  const std::optional<Duration> duration = world.scenario.duration;
  if (!duration || !watch.interval_place) return plan;
  const int64_t intervals = (*duration - 1ns) / plan.interval + 1;
  if (intervals <= plan.most_intervals) return plan;
  watch.interval_place->fail(
      fmt::format("that makes {} rows in {}, and the limit is {}; raise it, watch less or shorten the run",
                  intervals * watched, format_duration(*duration), scenario::kMostWatchedRows));
}

}  // namespace mrc::sim
