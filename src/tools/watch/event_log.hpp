#pragma once

#include <deque>
#include <optional>

#include "admin/state_view.hpp"
#include "control/event_stream.hpp"

namespace mrc::admin {

// An event in the fabric's names: a line of text, and an object.
View view_event(const control::PathEvent& event, const wire::IpAddress& device);

// The path events of several devices.
class EventLog {
 public:
  // Throws control::Failure.
  explicit EventLog(const std::vector<Target>& targets);

  // Nothing if `patience` has passed, or a signal has come.
  std::optional<View> next(Duration patience);

 private:
  struct Source {
    explicit Source(const control::Store& store)
        : device(store.device()), events(store, control::EventStream::Selection::all) {}
    wire::IpAddress device;
    control::EventStream events;
  };

  std::optional<View> take();

  std::deque<Source> sources_;
  size_t turn_ = 0;
};

}  // namespace mrc::admin
