#pragma once

// The measured loops: what one end does for one size.

#include <array>
#include <cstdint>
#include <span>

#include "tools/perf/channel.hpp"
#include "tools/perf/memory.hpp"
#include "tools/perf/result.hpp"

namespace mrc::perf {

// What one end did. It travels to the other as it is.
struct Tally {
  uint64_t posted = 0;  // warm-up included: what the peer's memory must show
  Duration elapsed{};
  Duration longest_pause{};
  Latency latency;
  uint32_t burst = 0;
  uint32_t mtu = 0;
  std::array<uint64_t, kMaxQps> writes_by_qp{};
  std::array<Duration, kMaxQps> turns_by_qp{};  // as in Flow
};

// Ends a step. It is sent once the target is clear again, so it also lets the next step start.
struct Verdict {
  uint8_t intact = 0;
  uint8_t stopping = 0;
};

struct Work {
  std::span<const std::byte> source;
  Slots slots;
  Duration duration;
  uint32_t depth;
  uint32_t qps_at_once = kMaxQps;  // if that is not all of them, the depth is 1
};

// Keeps `depth` writes outstanding on every QP whose turn it is until the time is up, then lets them
// complete.
Tally stream_writes(Channel& channel, Work work);

// Keeps the device turning for the peer's stream_writes().
Tally absorb_writes(Channel& channel);

// Times round trips, on each QP in turn, after a warm-up.
Tally send_pings(Channel& channel, Work work);

Tally answer_pings(Channel& channel, Work work);

}  // namespace mrc::perf
