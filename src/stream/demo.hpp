#pragma once

// A stream between two devices of this process over eight loopback planes, one of which is cut for
// the middle third of the run.

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "stream/stream.hpp"

namespace mrc::stream::demo {

constexpr unsigned kPlanes = 8;
constexpr unsigned kCutPlane = 3;

enum class Phase : uint8_t { healthy, cut, healed };

struct PlaneView {
  double bits_per_second = 0;  // arriving at the receiver, since the last view
  PathStatistics paths;        // as the sender judges them
};

struct View {
  Phase phase = Phase::healthy;
  Duration elapsed{};
  uint64_t bytes = 0;
  std::vector<PlaneView> planes;
};

struct PhaseResult {
  double bits_per_second() const;

  Duration length{};
  uint64_t bytes = 0;
  uint64_t bytes_on_cut_plane = 0;
  uint64_t retransmitted = 0;
  Duration longest_pause{};  // between deliveries to the receiving program
};

struct Result {
  bool intact() const { return sent.bytes == received.bytes && sent.digest == received.digest; }

  Summary sent;
  Summary received;
  std::array<PhaseResult, 3> phases;
};

struct Plan {
  Duration duration = 4500ms;
  const std::atomic<bool>* interrupted = nullptr;
  // Called about ten times a second, on the caller's thread.
  std::function<void(const View&)> on_view;
};

Result run(const Plan& plan);

}  // namespace mrc::stream::demo
