// What a list of flows left undone, and why.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/core/suggest.hpp"
#include "base/core/units.hpp"
#include "sim/workload/flows_workload.hpp"

namespace mrc::workload {
namespace {

using FlowState = results::Flow::State;

std::string flow_name(const scenario::Flow& flow) {
  return fmt::format("the flow from nic{} to nic{}", flow.from, flow.to);
}

// "3 of 8 flows", or for a table of one, "its flow".
std::string share_of_flows(size_t count, size_t all) {
  return all == 1 ? "its flow" : fmt::format("{} of {} flows", count, all);
}

std::string_view fate_of(FlowState state) {
  if (state == FlowState::failed) return "failed";
  return state == FlowState::running ? "had not finished" : "had not started";
}

}  // namespace

std::string FlowsWorkload::why_blocked() const {
  constexpr size_t kNamed = 5;
  const auto name_of = [&](uint32_t traffic) { return in_quotes(scenario_.traffic[traffic].name); };
  const std::set<uint32_t> done{earlier_done_.begin(), earlier_done_.end()};
  std::vector<uint32_t> awaited = traffic_.after;
  std::erase_if(awaited, [&](uint32_t traffic) { return done.contains(traffic); });
  if (awaited.empty()) return "was not yet due after the end of " + name_of(earlier_done_.back());
  std::string cause = "waited for " + name_of(awaited.front());
  for (size_t at = 1; at < std::min(awaited.size(), kNamed); ++at) cause += ", " + name_of(awaited[at]);
  return awaited.size() > kNamed ? fmt::format("{} and {} more", cause, awaited.size() - kNamed) : cause;
}

std::string FlowsWorkload::why_waiting(uint32_t flow, std::span<const results::Flow> flows) const {
  const uint32_t trigger = work_.flows[flow].waits_for;
  if (trigger == scenario::kNoTrigger) {
    if (!traffic_.after.empty()) return why_blocked();
    return "was due at " + format_duration(traffic_.start + work_.flows[flow].start);
  }

  const std::span<const uint32_t> waiters = waiters_of(trigger);
  const size_t needed = work_.triggers[trigger].kind == scenario::Trigger::Kind::barrier
                            ? work_.triggers[trigger].count
                            : std::find(waiters.begin(), waiters.end(), flow) - waiters.begin() + 1;
  if (signals_[trigger] >= needed) return "was released, but not yet due";
  std::string cause =
      fmt::format("waited for a trigger that had {} of {} signals", signals_[trigger], needed);
  for (size_t other = 0; other < flows.size(); ++other) {
    const scenario::Flow& source = work_.flows[other];
    const bool signals = source.signals_when_sent == trigger || source.signals_when_received == trigger;
    if (signals && flows[other].state != FlowState::done)
      return fmt::format("{}, because {} {}", cause, flow_name(source), fate_of(flows[other].state));
  }
  return cause;
}

void FlowsWorkload::serialize_state(Serializer& serializer, Nics nics) {
  if (!traffic_.after.empty() && nics.contains(home_of(index_))) serializer.put_or_take(earlier_done_);
  for (uint32_t trigger = 0; trigger < signals_.size(); ++trigger) {
    const std::span<const uint32_t> waiters = waiters_of(trigger);
    if (!waiters.empty() && nics.contains(work_.flows[waiters.front()].from))
      serializer.put_or_take(signals_[trigger]);
  }
}

std::vector<std::string> FlowsWorkload::report(Ticks /*end*/, std::span<const results::Flow> flows,
                                               results::Traffic& /*traffic*/) const {
  // Whether a flow that did not start is nearest to the cause, and not just behind another that did not.
  std::vector<bool> has_begun(work_.triggers.size());
  for (size_t flow = 0; flow < flows.size(); ++flow) {
    if (flows[flow].state != FlowState::running && flows[flow].state != FlowState::failed) continue;
    for (const uint32_t trigger :
         {work_.flows[flow].signals_when_sent, work_.flows[flow].signals_when_received})
      if (trigger != scenario::kNoTrigger) has_begun[trigger] = true;
  }
  const auto is_first_in_line = [&](uint32_t flow) {
    return work_.flows[flow].waits_for == scenario::kNoTrigger || has_begun[work_.flows[flow].waits_for];
  };
  const auto bytes_left = [&](uint32_t flow) { return work_.flows[flow].size - flows[flow].bytes; };

  size_t running = 0;
  size_t waiting = 0;
  uint32_t furthest_behind = 0;
  uint32_t first_waiting = 0;
  for (uint32_t flow = 0; flow < flows.size(); ++flow) {
    if (flows[flow].state == FlowState::waiting) {
      if (waiting++ == 0 || (is_first_in_line(flow) && !is_first_in_line(first_waiting)))
        first_waiting = flow;
    } else if (flows[flow].state == FlowState::running && work_.flows[flow].size != scenario::kEndless) {
      if (running++ == 0 || bytes_left(flow) > bytes_left(furthest_behind)) furthest_behind = flow;
    }
  }

  std::vector<std::string> undone;
  if (running > 0) {
    const scenario::Flow& flow = work_.flows[furthest_behind];
    const uint64_t percent = flow.size == 0 ? 0 : 100 * flows[furthest_behind].bytes / flow.size;
    undone.push_back(fmt::format("{} had not finished; {} had delivered {}% of {}",
                                 share_of_flows(running, flows.size()), flow_name(flow), percent,
                                 format_size(flow.size)));
  }
  if (waiting > 0) {
    undone.push_back(fmt::format("{} had not started; {} {}", share_of_flows(waiting, flows.size()),
                                 flow_name(work_.flows[first_waiting]), why_waiting(first_waiting, flows)));
  }
  return undone;
}

}  // namespace mrc::workload
