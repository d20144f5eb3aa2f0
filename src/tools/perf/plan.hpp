#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/time.hpp"

namespace mrc::perf {

constexpr uint64_t kMaxSize = uint64_t{1} << 30;
constexpr uint64_t kMaxOutstandingBytes = uint64_t{4} << 30;
constexpr uint32_t kMaxDepth = 4096;
constexpr uint32_t kMaxQps = 256;
constexpr Duration kMinDuration = 1ms;
constexpr Duration kMaxDuration = 24h;

// What to measure. The calling end chooses it and the listening end follows.
struct Plan {
  uint64_t size = uint64_t{1} << 20;  // of one write; in a sweep, of the largest
  Duration duration = 2s;             // for each size
  uint32_t depth = 0;                 // writes outstanding on each QP; 0 follows the size
  uint32_t qps = 1;
  uint32_t burst = 0;  // as in DeviceOptions
  bool latency = false;
  bool sweep = false;
  bool bidirectional = false;

  // Throws BadInput for a plan that is past a limit or contradicts itself.
  void validate() const;

  std::vector<uint64_t> sizes() const;
  uint32_t depth_at(uint64_t write_size) const;
  // Fewer than `qps` if they must take turns, because a write on each would be too much at once.
  uint32_t qps_at_once(uint64_t write_size) const;

  std::string encode() const;
  // Throws Error unless the message is a valid plan.
  static Plan decode(std::string_view message);

  bool operator==(const Plan&) const = default;
};

}  // namespace mrc::perf
