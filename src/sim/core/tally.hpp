#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "sim/core/recorder.hpp"
#include "sim/results/results.hpp"

namespace mrc::sim {

// Word between the hosts' programs, outside the fabric: setting up QPs, dependencies, and the mapper's
// orders.
struct Note {
  enum class Kind : uint8_t { open, close, wake, probe, denylist };

  Ticks time{};
  uint64_t subject = 0;  // a flow, a workload's token, a round of probes or a version of the denylist
  uint32_t to = 0;
  uint32_t from = 0;
  uint32_t serial = 0;  // among its sender's
  uint32_t traffic = 0;
  Kind kind = Kind::wake;

  bool operator>(const Note& other) const {
    return std::tie(time, from, serial) > std::tie(other.time, other.from, other.serial);
  }
};

struct Failure {
  Ticks time{};
  uint32_t flow = 0;
  std::string cause;
};

// All that one thread writes outside the nodes that it runs. The sums over threads do not depend on which
// ran what.
struct alignas(64) Tally {
  Recorder series;
  results::Packets packets;
  uint64_t digest = 0;
  uint64_t payload = 0;  // delivered
  uint64_t qps = 0;
  uint64_t qps_failed = 0;
  int64_t unfinished = 0;        // writes and notes
  Ticks last_activity{};         // of a workload
  std::vector<Note> near_notes;  // to a NIC under the sender's leaf
  std::vector<Note> far_notes;
  std::vector<Failure> failures;
  std::vector<results::PathEvent> path_events;

  void on_drop(Ticks time, uint32_t size, fabric::PortDrop reason) {
    using enum fabric::PortDrop;
    ++(reason == overflow ? packets.overflowed : reason == no_carrier ? packets.no_carrier : packets.lost);
    ++packets.dropped;
    packets.bytes_dropped += size;
    series.count(time, Recorder::Count::dropped);
  }
};

}  // namespace mrc::sim
