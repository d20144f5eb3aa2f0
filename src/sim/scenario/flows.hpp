#pragma once

// Traffic as a list of flows, which may wait for each other.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "base/core/time.hpp"

namespace mrc::scenario {

constexpr uint64_t kEndless = std::numeric_limits<uint64_t>::max();
constexpr uint32_t kNoTrigger = std::numeric_limits<uint32_t>::max();
constexpr uint32_t kMaxDepth = 1 << 16;
constexpr uint32_t kLargestMessage = 1 << 30;

// Triggers are positions in Flows::triggers.
struct Flow {
  uint32_t from = 0;
  uint32_t to = 0;
  uint64_t size = kEndless;
  Time start{};  // after the traffic's start, or after its release if it waits for a trigger
  uint32_t waits_for = kNoTrigger;
  uint32_t signals_when_sent = kNoTrigger;  // the sender has seen all of it acknowledged
  uint32_t signals_when_received = kNoTrigger;
};

// Its waiters are the flows that name it, in their order.
struct Trigger {
  enum class Kind : uint8_t {
    barrier,    // signal number `count` releases all the waiters
    multishot,  // each signal releases the next one
  };

  Kind kind = Kind::barrier;
  uint32_t count = 1;
};

struct Flows {
  std::vector<Flow> flows;
  std::vector<Trigger> triggers;
  std::optional<uint32_t> message;  // the size of each write; by default as large as may be
  std::optional<uint32_t> depth;    // writes outstanding on each flow; by default enough to fill the path
};

inline bool is_endless(const Flows& flows) {
  return std::any_of(flows.flows.begin(), flows.flows.end(),
                     [](const Flow& flow) { return flow.size == kEndless; });
}

}  // namespace mrc::scenario
