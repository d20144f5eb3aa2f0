#include "sim/networks/mrc/switches.hpp"

#include <bit>

#include "sim/core/watcher.hpp"

namespace mrc::sim {

Switches::Switches(NicPlan& plan)
    : plan_(plan),
      topology_(plan.world.topology),
      stations_(2 * topology_.switch_count()),
      own_events_(stations_.size(), kNoTicks),
      mail_(nic_station(topology_.leaves()), static_cast<unsigned>(plan.world.tallies.size())),
      forwarder_(plan.world.processes, mail_, [this](uint32_t station) { return process_of(station); }) {}

uint32_t Switches::process_of(uint32_t station) const {
  const Division& division = plan_.world.division;
  return station < nic_station(0) ? division.process_of(topology_.switch_at(station / 2))
                                  : division.process_of_leaf(station - nic_station(0));
}

void Switches::pass_to_other_processes(Operator& thread) {
  Medium& medium = plan_.medium;
  forwarder_.deliver(
      [&](const Packet& packet, Serializer& serializer) { medium.pack(packet, serializer, thread.local); },
      [&](Packet& packet, Serializer& serializer) { medium.unpack(packet, serializer, thread.local); });
}

Switches::Station& Switches::equip(uint32_t number) {
  if (stations_[number]) return *stations_[number];
  const bool upward = number % 2 == 1;
  const fabric::Node node = topology_.switch_at(number / 2);
  const uint32_t downlinks = topology_.downlinks(node.tier);
  const Lanes range = upward ? Lanes{downlinks, topology_.uplinks(node.tier)} : Lanes{0, downlinks};
  stations_[number] =
      std::make_unique<Station>(Station{.node = node,
                                        .range = range,
                                        .backlog = std::vector<uint64_t>((range.count + 63) / 64),
                                        .to_nics = node.tier == fabric::Tier::leaf && !upward});
  Station& made = *stations_[number];
  made.lanes.reserve(range.count);
  const Links& links = plan_.world.links;
  for (uint32_t port = range.first; port < range.first + range.count; ++port) {
    const fabric::PortId far = topology_.peer({node, port}).value_or(fabric::PortId{node});
    made.lanes.push_back({.far_station = made.to_nics ? nic_station(node.index)
                                                      : station(topology_.switch_number(far.node), false),
                          .far_port = static_cast<uint16_t>(made.to_nics ? node.plane : far.number),
                          .far_downlinks = static_cast<uint16_t>(topology_.downlinks(far.node.tier)),
                          .port{links.settings(node.tier, upward), made.to_nics, links.seed({node, port})}});
  }
  return made;
}

void Switches::change(const LinkChange& change) {
  const uint32_t number = station_holding(change.port);
  equip(number).changes.push_back(change);
  own_events_[number] = std::min(own_events_[number], change.time);
}

template <bool kToNics>
auto Switches::egress(const Lane& lane, Operator& thread) {
  const auto post = [&mail = mail_, &own = thread.own, far_station = lane.far_station, far_port = lane.far_port,
                     far_downlinks = lane.far_downlinks](const Packet& packet, Ticks arrival) __attribute__((always_inline)) {
    const Route route = kToNics ? packet.route : packet.route >> kPortBits;
    const bool upward = !kToNics && route % kMaxPorts >= far_downlinks;
    Packet& copy = mail.slot(own, far_station + (upward ? 1 : 0), arrival);
    copy = packet;
    copy.arrival = kToNics ? Arrival::at(arrival, far_port) : Arrival::shuffled(arrival, far_port);
    copy.route = route;
  };
  return Egress{plan_.medium, thread.local, post};
}

void Switches::forward_real_bytes(Station& station, const Packet& packet) const {
  const scenario::Scenario& scenario = plan_.world.scenario;
  if (!station.real_switch) {
    station.real_switch = std::make_unique<fabric::Switch>(
        make_switch_table(topology_, station.node, scenario.fabric.forwarding, scenario.seed));
  }
  plan_.medium.forward(packet, *station.real_switch);
}

// Returns the next departure.
template <bool kToNics>
Ticks Switches::run_lanes(uint32_t number, Ticks until, Operator& thread) {
  Station& station = *stations_[number];
  Recorder& series = thread.local.tally.series;
  const Ticks last = until - Ticks{1};
  const std::span<const Packet> packets = mail_.collect(thread.own, number, station.range, until);
  constexpr uint32_t kLanesAhead = 4;
  const bool dense = packets.size() > station.range.count;
  const bool recording = series.enabled();
  for (auto next = packets.begin(); next != packets.end();) {
    const uint32_t port = next->lane();
    const uint32_t index = port - station.range.first;
    Lane& lane = station.lanes[index];
    if (index + kLanesAhead < station.range.count && dense) {
      prefetch(&lane + kLanesAhead, 128);
      (&lane + kLanesAhead / 2)->port.prefetch_queues();
    }
    auto link = egress<kToNics>(lane, thread);
    for (; next != packets.end() && next->lane() == port; ++next) {
      if (next->has(Packet::kRealBytes)) [[unlikely]]
        forward_real_bytes(station, *next);
      lane.port.enqueue(next->arrival.time(), *next, link);
      if (recording) series.on_queue(next->arrival.time(), lane.port.data_bytes());
    }
    station.backlog[index / 64] |= static_cast<uint64_t>(!lane.port.empty()) << index % 64;
  }

  Ticks departure = kNoTicks;
  for (size_t word = 0; word < station.backlog.size(); ++word) {
    for (uint64_t left = std::exchange(station.backlog[word], 0); left != 0; left &= left - 1) {
      const int bit = std::countr_zero(left);
      Lane& lane = station.lanes[64 * word + bit];
      auto link = egress<kToNics>(lane, thread);
      lane.port.drain(last, link);
      station.backlog[word] |= static_cast<uint64_t>(!lane.port.empty()) << bit;
      departure = std::min(departure, lane.port.next_departure());
    }
  }
  return departure;
}

template <bool kToNics>
void Switches::run_station(uint32_t number, Ticks until, Operator& thread) {
  Station& station = *stations_[number];
  Ring<LinkChange>& changes = station.changes;
  while (!changes.empty() && changes.front().time < until) {
    const Ticks time = changes.front().time;
    run_lanes<kToNics>(number, time, thread);
    for (; !changes.empty() && changes.front().time == time; changes.pop_front()) {
      Lane& lane = station.lanes[changes.front().port.number - station.range.first];
      auto link = egress<kToNics>(lane, thread);
      lane.port.set_condition(time, changes.front().condition, link);
    }
  }
  own_events_[number] =
      std::min(run_lanes<kToNics>(number, until, thread), changes.empty() ? kNoTicks : changes.front().time);
}

void Switches::run(uint32_t station, Ticks until, Operator& thread) {
  if (next_event(station) >= until) return;
  const auto run_until = [&, to_nics = equip(station).to_nics](Ticks time) {
    to_nics ? run_station<true>(station, time, thread) : run_station<false>(station, time, thread);
  };
  if (Watcher* watcher = plan_.world.watcher) [[unlikely]]
    watcher->sample_until(station, until, run_until);
  run_until(until);
}

const Port* Switches::find_port(fabric::PortId port) const {
  const std::unique_ptr<Station>& station = stations_[station_holding(port)];
  return station ? &station->lanes[port.number - station->range.first].port : nullptr;
}

void Switches::finish(results::Results& results) const {
  results::Packets& packets = results.packets;
  for (uint32_t number = 0; number < nic_station(topology_.leaves()); ++number) {
    mail_.for_each(number, [&](const Packet& packet) {
      ++packets.in_flight;
      packets.bytes_in_flight += packet.size;
    });
  }
  for (const std::unique_ptr<Station>& station : stations_) {
    for (uint32_t index = 0; station && index < station->range.count; ++index) {
      add_port(plan_.world, {station->node, station->range.first + index}, station->lanes[index].port,
               results);
    }
  }
}

}  // namespace mrc::sim
