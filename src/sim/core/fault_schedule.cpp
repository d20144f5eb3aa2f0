#include "sim/core/fault_schedule.hpp"

#include <cmath>

namespace mrc::sim {

FaultSchedule::FaultSchedule(const scenario::Scenario& scenario)
    : scenario_(scenario), faults_(scenario.fabric.topology), random_(mix(scenario.seed) + 1) {
  for (const fabric::Fault& fault : scenario.fabric.faults) add(fault);
  if (scenario.flaps && scenario.flaps->per_second > 0) draw_next_flap();
}

void FaultSchedule::add(const fabric::Fault& fault) {
  due_.emplace(fault.at, faults_.all().size());
  faults_.inject(fault);
}

void FaultSchedule::draw_next_flap() {
  flap_seconds_ -= std::log1p(-random_.fraction()) / scenario_.flaps->per_second;
  next_flap_ = flap_seconds_ < to_seconds(scenario::kLatestTime) ? scaled(1s, flap_seconds_) : kNever;
}

// The links of a plane are numbered from those of its NICs upward.
void FaultSchedule::add_flap() {
  using Which = scenario::RandomFlaps::Links;
  const fabric::Topology& topology = scenario_.fabric.topology;
  const scenario::RandomFlaps& flaps = *scenario_.flaps;
  const auto in_plane = static_cast<uint32_t>(topology.link_count() / topology.planes());
  const uint32_t first = flaps.links == Which::fabric ? topology.nics() : 0;
  const uint32_t end = flaps.links == Which::nic ? topology.nics() : in_plane;
  if (first < end) {
    const uint64_t plane = random_.below(topology.planes());
    const fabric::PortId port = topology.link_at(plane * in_plane + first + random_.below(end - first));
    if (faults_.condition(port, next_flap_).carrier)
      add({.where = link_element(topology, port), .at = next_flap_, .until = next_flap_ + flaps.down_for});
  }
  draw_next_flap();
}

void FaultSchedule::take(Ticks until, const std::function<void(const LinkChange&)>& apply) {
  const fabric::Topology& topology = scenario_.fabric.topology;
  while (next() < until) {
    if (due_.empty() || next_flap_ < due_.top().first) {
      add_flap();
      continue;
    }
    const auto [time, position] = due_.top();
    due_.pop();
    const fabric::Fault& fault = faults_.all()[position];
    for (const fabric::PortId lower : links_of(topology, fault.where)) {
      for (const fabric::PortId port : {lower, topology.peer(lower).value_or(lower)}) {
        const fabric::LinkCondition condition = faults_.condition(port, time);
        if (time > fault.at || !condition.healthy()) apply({time, port, condition});
      }
    }
    if (const Time later = next_change_of(fault, time); later != kNever) due_.emplace(later, position);
    if (time >= fault.until) faults_.forget(position);
  }
}

std::vector<fabric::Fault> FaultSchedule::begun_before(Ticks end) const {
  std::vector<fabric::Fault> begun;
  for (const fabric::Fault& fault : faults_.all()) {
    if (to_ticks(fault.at) < end) begun.push_back(fault);
  }
  return begun;
}

}  // namespace mrc::sim
