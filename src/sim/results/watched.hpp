#pragma once

// The ports and flows of a scenario's [watch] table, over time. Counts run from the start of the run.

#include <cstdint>
#include <optional>
#include <vector>

#include "base/core/time.hpp"
#include "fabric/model/port.hpp"
#include "fabric/model/topology.hpp"

namespace mrc::results {

struct PortReading {
  uint64_t queue = 0;  // bytes of data that wait
  uint64_t packets = 0;
  uint64_t bytes = 0;
  uint64_t marked = 0;
  uint64_t trimmed = 0;
  uint64_t dropped = 0;
  Ticks paused{};
};

inline PortReading reading_of(const fabric::PortCounters& counters, uint64_t queue, Ticks paused = {}) {
  return {queue, counters.packets, counters.bytes, counters.marked, counters.trimmed, counters.dropped(),
          paused};
}

// Of one QP, or of all those of a flow. What the transport lacks is missing, and so is the state of QPs that
// are not sending.
struct FlowReading {
  uint64_t bytes = 0;  // of payload that the receiver took
  uint64_t retransmitted = 0;
  std::optional<uint64_t> in_flight;
  std::optional<uint64_t> window;
  std::optional<Duration> rtt;
  std::optional<double> rate_limit;  // bits a second
};

struct WatchedPort {
  fabric::PortId port;
  std::vector<PortReading> readings;
};

struct WatchedFlow {
  uint32_t flow = 0;
  std::vector<FlowReading> readings;
};

// Each has a reading at the end of every interval, and the last interval ends with the run.
struct Watched {
  Ticks interval{};
  std::vector<WatchedPort> ports;
  std::vector<WatchedFlow> flows;
};

}  // namespace mrc::results
