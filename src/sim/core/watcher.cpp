#include "sim/core/watcher.hpp"

#include "sim/core/application.hpp"

namespace mrc::sim {
namespace {

template <class Reading>
void keep_every_second(std::vector<Reading>& readings) {
  for (size_t at = 1; at < readings.size(); at += 2) readings[at / 2] = readings[at];
  readings.resize(readings.size() / 2);
}

// One for each of `count` intervals that are `stride` times as long.
template <class Reading>
std::vector<Reading> thinned(const std::vector<Reading>& readings, int64_t stride, int64_t count) {
  std::vector<Reading> kept;
  kept.reserve(count);
  for (int64_t at = 1; at < count; ++at) kept.push_back(readings.at(at * stride - 1));
  kept.push_back(readings.back());
  return kept;
}

}  // namespace

Watcher::Watcher(World& world, const WatchableNetwork& network) : world_(world), network_(network) {
  const std::vector<fabric::PortId>& ports = world.scenario.watch.ports;
  for (uint32_t at = 0; at < ports.size(); ++at) {
    if (world.division.owns(ports[at].node)) station_holding(ports[at]).ports.push_back({.position = at});
  }
  for (uint32_t at = 0; at < world.watch.flows.size(); ++at) {
    const workload::Ends ends = world.ends_of(world.watch.flows[at]);
    for (const uint32_t nic : {ends.from, ends.to}) {
      if (world.division.own_nics().contains(nic))
        station_holding({{fabric::Tier::nic, 0, nic}}).flow_ends.push_back({.position = at, .nic = nic});
    }
  }
}

Watcher::Station& Watcher::station_holding(fabric::PortId port) {
  return stations_.try_emplace(network_.station_holding(port), Station{.interval = world_.watch.interval})
      .first->second;
}

void Watcher::Station::double_interval() {
  interval *= 2;
  samples /= 2;
  for (auto& port : ports) keep_every_second(port.readings);
  for (auto& end : flow_ends) keep_every_second(end.readings);
}

void Watcher::read(Station& station, Ticks now) const {
  for (auto& port : station.ports)
    port.readings.push_back(network_.read(world_.scenario.watch.ports[port.position], now));
  for (auto& end : station.flow_ends) {
    const Application* application = network_.application(end.nic);
    end.readings.push_back(application != nullptr ? application->read(now, world_.watch.flows[end.position])
                                                  : results::FlowReading{});
  }
}

// It keeps up to twice as many as are wanted, because a station may run past what turns out to be the end.
void Watcher::sample(Station& station) const {
  read(station, station.next());
  if (++station.samples == 2 * world_.watch.most_intervals) station.double_interval();
}

std::vector<Watcher::Station> Watcher::gather_stations() {
  std::vector<Station> all;
  for (auto& [number, station] : stations_) {
    while (station.next() <= last_instant_) sample(station);
    read(station, last_instant_ + Ticks{1});
    all.push_back(std::move(station));
  }
  world_.processes.exchange(
      [&](uint32_t to, Serializer& serializer) {
        if (to == 0) serializer.put(all);
      },
      [&](uint32_t /*from*/, Serializer& serializer) {
        for (Station& station : serializer.take<std::vector<Station>>()) all.push_back(std::move(station));
      });
  return all;
}

results::Watched Watcher::join(const std::vector<Station>& stations) const {
  results::Watched watched{.interval = world_.watch.interval};
  const auto count = [&] { return std::max(last_instant_, Ticks{}) / watched.interval + 1; };
  while (count() > world_.watch.most_intervals) watched.interval *= 2;
  for (const Station& station : stations) watched.interval = std::max(watched.interval, station.interval);

  for (const fabric::PortId port : world_.scenario.watch.ports) watched.ports.push_back({port});
  for (const uint32_t flow : world_.watch.flows)
    watched.flows.push_back({flow, std::vector<results::FlowReading>(count())});
  for (const Station& station : stations) {
    const int64_t stride = watched.interval / station.interval;
    for (const auto& port : station.ports)
      watched.ports[port.position].readings = thinned(port.readings, stride, count());
    for (const auto& end : station.flow_ends) {
      results::WatchedFlow& flow = watched.flows[end.position];
      const bool sends = end.nic == world_.ends_of(flow.flow).from;
      auto whole = flow.readings.begin();
      for (const results::FlowReading& part : thinned(end.readings, stride, count())) {
        const uint64_t bytes = whole->bytes + part.bytes;
        if (sends) *whole = part;
        whole++->bytes = bytes;
      }
    }
  }
  return watched;
}

results::Watched Watcher::finish() {
  const std::vector<Station> stations = gather_stations();
  return world_.processes.leads() ? join(stations) : results::Watched{};
}

}  // namespace mrc::sim
