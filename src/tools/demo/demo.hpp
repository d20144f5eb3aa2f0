#pragma once

// One stream across an embedded fabric, while parts of the fabric fail on cue.

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/model/faults.hpp"
#include "tools/transfer/stream.hpp"

namespace mrc::demo {

constexpr uint32_t kNics = 16;
constexpr uint32_t kPlanes = 8;
constexpr uint32_t kNicsPerLeaf = 4;
constexpr double kLinkRate = 500e6;
constexpr uint32_t kSender = 0;
constexpr uint32_t kReceiver = 12;

struct Event {
  std::string_view name;  // for programs
  std::string_view title;
  std::string_view detail;
};

// The first is no event: it shows what the others are to be compared with.
constexpr std::array<Event, 5> kEvents{{
    {"healthy", "All is well", "packets are sprayed over 32 SRv6 paths"},
    {"link_flap", "A link flaps", "p2.leaf0-spine1, three times; the hosts are not told"},
    {"spine_reboot", "Four spines reboot", "on p1, p3, p4 and p6; the hosts are not told"},
    {"port_down", "A NIC port dies", "nic12.p5, the receiver's, and then returns"},
    {"incast", "An incast", "seven more NICs write to nic12, and its leaves trim"},
}};

// From the start of an event to the start of the next.
struct Measurement {
  Duration start{};
  Duration lasted{};                 // the event itself
  double bits_per_second = 0;        // of the stream, while it lasted
  double bits_per_second_after = 0;  // in the last half of the time that followed
  Duration longest_pause{};          // between deliveries, in order, to the receiving program
  uint64_t retransmitted = 0;        // these two by all senders
  uint64_t evs_retired = 0;
  uint64_t dropped = 0;  // these two by the fabric
  uint64_t trimmed = 0;
};

struct PlaneView {
  double bits_per_second = 0;  // arriving at the receiver from all senders, since the last view
  PathStatistics paths;        // as the stream's sender judges them
  std::vector<fabric::Fault> faults;
  uint64_t trimmed = 0;  // since the last view
};

struct View {
  Duration elapsed{};
  uint64_t bytes = 0;
  double bits_per_second = 0;  // of the stream, since the last view
  std::array<PlaneView, kPlanes> planes;
  std::vector<Measurement> finished;  // so the next in kEvents is under way
};

struct Result {
  bool intact() const {
    return incast_intact && sent.bytes == received.bytes && sent.digest == received.digest;
  }

  transfer::Summary sent;
  transfer::Summary received;
  bool incast_intact = false;
  std::vector<Measurement> events;  // one for each of kEvents
  uint64_t captured = 0;
  std::string capture_failure;
};

// A capture gets this many frames from the start of each event, and from the first trim.
constexpr uint32_t kFramesPerSample = 2000;
constexpr uint32_t kCaptureLimit = (kEvents.size() + 1) * kFramesPerSample;

struct Plan {
  Duration duration = 10s;
  std::string capture_path;
  const std::atomic<bool>* interrupted = nullptr;
  // Called about ten times a second, on the caller's thread.
  std::function<void(const View&)> on_view;
};

// Throws Error if a connection fails, or BadInput if the capture cannot be made.
Result run(const Plan& plan);

}  // namespace mrc::demo
