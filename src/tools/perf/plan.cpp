#include "tools/perf/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/core/units.hpp"
#include "softmrc/device.hpp"

namespace mrc::perf {
namespace {

constexpr uint64_t kFirstSweepSize = 8;

// Enough to keep any window full, and little enough to drain soon after the time is up.
constexpr uint64_t kDefaultOutstandingBytes = uint64_t{16} << 20;
constexpr uint64_t kMinDefaultDepth = 2;
constexpr uint64_t kMaxDefaultDepth = 1024;
// Many QPs may stretch it this far. Beyond that they get one write each, and then take turns.
constexpr uint64_t kMaxDefaultOutstandingBytes = uint64_t{64} << 20;

enum Flag : uint32_t { kLatency = 1, kSweep = 2, kBidirectional = 4, kAllFlags = 7 };

struct Encoded {
  uint64_t size;
  int64_t duration_ns;
  uint32_t depth;
  uint32_t qps;
  uint32_t burst;
  uint32_t flags;
};

uint64_t most_default_writes(uint64_t write_size) {
  return std::max(kMaxDefaultOutstandingBytes / std::max<uint64_t>(write_size, 1), kMinDefaultDepth);
}

void require(bool condition, const std::string& complaint) {
  if (!condition) throw BadInput(complaint);
}

}  // namespace

void Plan::validate() const {
  require(size <= kMaxSize, fmt::format("--size is at most {}", format_size(kMaxSize)));
  require(duration >= kMinDuration && duration <= kMaxDuration, "--seconds is from 1ms to 24h");
  require(qps >= 1 && qps <= kMaxQps, fmt::format("--qps is from 1 to {}", kMaxQps));
  require(depth <= kMaxDepth, fmt::format("--depth is at most {}", kMaxDepth));
  require(burst <= kMaxBurst, fmt::format("--burst is at most {}", kMaxBurst));
  if (latency) {
    require(depth == 0, "--latency has one write under way at a time; leave out --depth");
    require(!bidirectional, "--latency already writes in both directions; leave out --bidirectional");
    return;
  }
  const uint64_t outstanding = size * depth_at(size) * qps_at_once(size);
  require(outstanding <= kMaxOutstandingBytes,
          fmt::format("--size x --depth x --qps is {} x {} x {} = {}, and at most {} may be outstanding",
                      format_size(size), depth_at(size), qps, format_size(outstanding),
                      format_size(kMaxOutstandingBytes)));
}

std::vector<uint64_t> Plan::sizes() const {
  std::vector<uint64_t> all;
  for (uint64_t smaller = kFirstSweepSize; sweep && smaller < size; smaller *= 2) all.push_back(smaller);
  all.push_back(size);
  return all;
}

uint32_t Plan::depth_at(uint64_t write_size) const {
  if (latency) return 1;
  if (depth != 0) return depth;
  if (kMinDefaultDepth * qps > most_default_writes(write_size)) return 1;
  const uint64_t filling = kDefaultOutstandingBytes / qps / std::max<uint64_t>(write_size, 1);
  return static_cast<uint32_t>(std::clamp(filling, kMinDefaultDepth, kMaxDefaultDepth));
}

uint32_t Plan::qps_at_once(uint64_t write_size) const {
  if (latency) return 1;
  if (depth != 0) return qps;
  return static_cast<uint32_t>(std::min<uint64_t>(qps, most_default_writes(write_size)));
}

std::string Plan::encode() const {
  const uint32_t flags = latency * kLatency | sweep * kSweep | bidirectional * kBidirectional;
  const Encoded encoded{size, duration.count(), depth, qps, burst, flags};
  return {reinterpret_cast<const char*>(&encoded), sizeof encoded};
}

Plan Plan::decode(std::string_view message) {
  Encoded encoded{};
  if (message.size() == sizeof encoded) std::memcpy(&encoded, message.data(), sizeof encoded);
  if (message.size() != sizeof encoded || encoded.flags > kAllFlags) {
    throw Error("the caller's settings are malformed");
  }
  const Plan plan{.size = encoded.size,
                  .duration = Duration{encoded.duration_ns},
                  .depth = encoded.depth,
                  .qps = encoded.qps,
                  .burst = encoded.burst,
                  .latency = (encoded.flags & kLatency) != 0,
                  .sweep = (encoded.flags & kSweep) != 0,
                  .bidirectional = (encoded.flags & kBidirectional) != 0};
  try {
    plan.validate();
  } catch (const BadInput& error) {
    throw Error(fmt::format("the caller's settings are refused: {}", error.what()));
  }
  return plan;
}

}  // namespace mrc::perf
