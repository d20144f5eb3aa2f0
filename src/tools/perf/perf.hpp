#pragma once

// Measures bandwidth, message rate and latency between two processes.

#include <atomic>
#include <functional>

#include "softmrc/device.hpp"
#include "tools/perf/plan.hpp"
#include "tools/perf/result.hpp"

namespace mrc::perf {

struct Progress {
  uint64_t size = 0;  // that is being measured
  Duration elapsed{};
  Duration duration{};
  double bits_per_second = 0;  // of payload sent and received, since the last report
};

// What each end settles for itself.
struct Options {
  // No planes: the rendezvous's address. No burst: the plan's.
  DeviceOptions device{.planes = {}};
  ConnectionOptions connection;
  Duration timeout = 10s;  // with a silent peer
  // Once raised, both ends stop early and return what they have.
  const std::atomic<bool>* interrupted = nullptr;
  std::function<void(const Progress&)> on_progress;  // ten times a second
  std::function<void()> on_start;                    // once connected, just before measuring
};

// The two ends of a run. They close the rendezvous before they measure, and throw Error on failure.
Result call(Rendezvous rendezvous, const Plan& plan, const Options& options);
Result serve(Rendezvous rendezvous, const Options& options);

// Both ends on this host. It forks, so the process must have no Device and no other thread yet.
Result run_locally(const Plan& plan, const Options& options);

// Both ends in this process, on two NICs of a fabric in it.
Result run_attached(const Plan& plan, Options options, std::shared_ptr<Attachment> caller,
                    std::shared_ptr<Attachment> listener);

}  // namespace mrc::perf
