#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "base/os/file_descriptor.hpp"
#include "device/control/controller.hpp"
#include "device/control/event_stream.hpp"
#include "device/datapath/path_policy.hpp"

namespace mrc::device {

// The datapath's side of being watched: it puts the engine's news in the controller's terms, and rings
// for the ControlThread to fetch it.
class Observer {
 public:
  using Selection = control::EventStream::Selection;
  struct Events {
    std::vector<control::PathEvent> kept;
    uint32_t dropped = 0;
  };

  Observer(engine::Nic& nic, const Peers& peers, PathPolicy& policy);

  // These three need no lock.
  int bell() const { return bell_.get(); }
  void ring() const;
  bool take_news() { return news_.exchange(false); }

  // A device that is at work has its state looked at now and then, in case a change went unannounced.
  void on_activity(Time now);
  void on_news();

  void want_events(Selection selection, bool wanted) { wanted_[static_cast<size_t>(selection)] = wanted; }
  void collect_events();
  Events take_events(Selection selection) {
    return std::exchange(events_[static_cast<size_t>(selection)], {});
  }

  // Fills in the planes' EVs and the QPs.
  void describe(control::Detail detail, control::Snapshot& snapshot) const;

 private:
  void report(const engine::PathEvent& news, const engine::Qp& qp);
  void keep(Selection selection, const engine::PathEvent& news, const engine::Qp& qp, uint16_t ev);
  std::vector<control::Snapshot::UsedEv> used_evs() const;

  engine::Nic& nic_;
  const Peers& peers_;
  PathPolicy& policy_;
  FileDescriptor bell_;
  std::atomic<bool> news_{false};
  Time next_look_{};
  std::array<bool, 2> wanted_{};
  std::array<Events, 2> events_;
  uint64_t engine_dropped_ = 0;
};

}  // namespace mrc::device
