#pragma once

#include <memory>
#include <optional>

#include "device/control/reports.hpp"
#include "device/control/store.hpp"

namespace mrc::control {

// The path events of every process on a device, those that start later included. A reader that falls
// behind holds nobody up: events are dropped, and the next one says how many. Not thread-safe.
class EventStream {
 public:
  enum class Selection : uint8_t {
    all,
    // The standard's EV events: only what a profile's event mask selects, and for a whole plane one for
    // each of the QP's EVs on it.
    by_event_mask
  };

  // Running processes have subscribed it when this returns. Throws Failure.
  EventStream(const Store& store, Selection selection);
  ~EventStream();

  // Becomes readable when next() has work to do. Call that until it gives nothing before each wait.
  int descriptor() const;
  // Never blocks.
  std::optional<PathEvent> next();

 private:
  class Sources;
  std::unique_ptr<Sources> sources_;
};

}  // namespace mrc::control
