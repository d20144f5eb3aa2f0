#pragma once

#include <deque>
#include <optional>

#include "device/control/event_stream.hpp"
#include "tools/ctl/state_view.hpp"

namespace mrc::watch {

// An event in the fabric's names: a line of text, and an object.
ctl::View view_event(const control::PathEvent& event, const IpAddress& device);

// The path events of several devices.
class EventLog {
 public:
  // Throws control::Failure.
  explicit EventLog(const std::vector<ctl::Target>& targets);

  // Nothing if `timeout` has passed, or a signal has come.
  std::optional<ctl::View> next(Duration timeout);

 private:
  struct Source {
    explicit Source(const control::Store& store)
        : device(store.device()), events(store, control::EventStream::Selection::all) {}
    IpAddress device;
    control::EventStream events;
  };

  std::optional<ctl::View> take();

  std::deque<Source> sources_;
  size_t turn_ = 0;
};

}  // namespace mrc::watch
