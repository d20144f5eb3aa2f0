#pragma once

#include <unordered_map>
#include <vector>

#include "base/core/serializer.hpp"
#include "sim/core/network.hpp"

namespace mrc::sim {

// Samples the watched ports and flows of one process.
//
// A reading for a time shows all that happened before it. A network takes it by running the station that
// holds the port or the NIC up to that time, so packets pay nothing and no event is added. An idle station
// does not change, and its readings wait until it next runs.
class Watcher {
 public:
  // The workloads must have begun.
  Watcher(World& world, const WatchableNetwork& network);

  // Comes before a station runs up to `until`, or is changed at that time, and on the thread that does so.
  // Calls run(time) before each reading.
  template <class Run>
  void sample_until(uint32_t station, Ticks until, Run run) {
    const auto found = stations_.find(station);
    if (found == stations_.end()) return;
    for (Station& watched = found->second; watched.next() <= std::min(until, last_instant_);) {
      run(watched.next());
      sample(watched);
    }
  }

  // Whatever happens from `end` on counts in the last reading.
  void stop_at(Ticks end) { last_instant_ = end - Ticks{1}; }
  // Comes after that, and before the network finishes. All processes call it, and the leader's result is
  // whole.
  results::Watched finish();

 private:
  template <class Reading>
  struct Trace {
    uint32_t position = 0;  // among the watched ports or flows
    uint32_t nic = 0;       // for one end of a flow
    std::vector<Reading> readings;

    friend void serialize(Serializer& serializer, Trace& trace) {
      serializer.put_or_take(trace.position, trace.nic, trace.readings);
    }
  };

  struct Station {
    Ticks interval{};
    int64_t samples = 0;
    std::vector<Trace<results::PortReading>> ports;
    std::vector<Trace<results::FlowReading>> flow_ends;

    Ticks next() const { return (samples + 1) * interval; }
    void double_interval();
    friend void serialize(Serializer& serializer, Station& station) {
      serializer.put_or_take(station.interval, station.samples, station.ports, station.flow_ends);
    }
  };

  Station& station_holding(fabric::PortId port);
  void read(Station& station, Ticks now) const;
  void sample(Station& station) const;
  std::vector<Station> gather_stations();
  results::Watched join(const std::vector<Station>& stations) const;

  World& world_;
  const WatchableNetwork& network_;
  std::unordered_map<uint32_t, Station> stations_;
  Ticks last_instant_ = kNoTicks;
};

}  // namespace mrc::sim
