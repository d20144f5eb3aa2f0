// What a list of flows will ask of the machine.

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "sim/workload/flows_workload.hpp"

namespace mrc::workload {

Demand FlowsWorkload::demand() const {
  constexpr uint64_t kPerFlow = sizeof(scenario::Flow) + sizeof(uint64_t) + sizeof(uint32_t);
  constexpr uint64_t kPerTrigger = sizeof(scenario::Trigger) + 2 * sizeof(uint32_t);
  constexpr uint64_t kPerWrite = 75;  // on each QP of its flow
  const uint32_t qps = scenario_.transport.qps;
  std::vector<bool> sends(scenario_.fabric.topology.nics());
  std::vector<bool> receives(sends.size());
  Demand demand{.open_flows = most_open_flows(),
                .own_memory = work_.flows.size() * kPerFlow + work_.triggers.size() * kPerTrigger};
  demand.common_memory = demand.own_memory;
  double bytes = 0;
  double writes = 0;
  double first_writes = 0;
  for (uint32_t index = 0; index < work_.flows.size(); ++index) {
    const scenario::Flow& flow = work_.flows[index];
    writes += static_cast<double>(write_count(index));
    first_writes += static_cast<double>(std::min<uint64_t>(depth_, write_count(index)));
    demand.senders += sends[flow.from] ? 0 : 1;
    demand.receivers += receives[flow.to] ? 0 : 1;
    sends[flow.from] = receives[flow.to] = true;
    bytes += static_cast<double>(flow.size);
  }
  if (!is_endless(work_)) demand.bytes = bytes;

  const double seconds = to_seconds(scenario_.duration.value_or(scenario::kLatestTime));
  const auto ends = static_cast<double>(std::min(demand.senders, demand.receivers));
  demand.writes = qps * std::min(writes, ends * seconds * writes_a_second());
  const double open_share = static_cast<double>(demand.open_flows) / static_cast<double>(work_.flows.size());
  demand.own_memory += static_cast<uint64_t>(first_writes * open_share) * qps * kPerWrite;
  return demand;
}

// Plays the timed flows through NICs that each work off their backlog at half their rate. A flow that a
// trigger releases mostly takes the place of one that ended, unless many are released together.
uint64_t FlowsWorkload::most_open_flows() const {
  std::vector<const scenario::Flow*> timed;
  std::vector<uint32_t> waiting(work_.triggers.size());
  uint64_t most = 0;
  for (const scenario::Flow& flow : work_.flows) {
    if (flow.waits_for == scenario::kNoTrigger) {
      timed.push_back(&flow);
    } else if (work_.triggers[flow.waits_for].kind == scenario::Trigger::Kind::barrier) {
      most = std::max<uint64_t>(most, ++waiting[flow.waits_for]);
    }
  }
  const auto is_earlier = [](const auto* a, const auto* b) { return a->start < b->start; };
  std::stable_sort(timed.begin(), timed.end(), is_earlier);
  if (timed.empty() || timed.front()->start == timed.back()->start)
    return std::max<uint64_t>(most, timed.size());

  const double bytes_per_second = nic_rate(scenario_.fabric) / 8 / 2;
  const double round_trip = to_seconds(base_round_trip(scenario_.fabric));
  std::unordered_map<uint32_t, double> sending_until;
  std::unordered_map<uint32_t, double> receiving_until;
  std::priority_queue<double, std::vector<double>, std::greater<>> ends;
  for (const scenario::Flow* flow : timed) {
    const double start = to_seconds(flow->start);
    const auto queue_at = [&](double& busy_until) {
      return busy_until = std::max(busy_until, start) + static_cast<double>(flow->size) / bytes_per_second;
    };
    while (!ends.empty() && ends.top() < start) ends.pop();
    ends.push(round_trip +
              std::max(queue_at(sending_until[flow->from]), queue_at(receiving_until[flow->to])));
    most = std::max<uint64_t>(most, ends.size());
  }
  return most;
}

}  // namespace mrc::workload
