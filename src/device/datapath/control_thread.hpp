#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "device/control/server.hpp"
#include "device/datapath/profile_lease.hpp"

namespace mrc::device {

class Observer;

// Keeps a device in step with its stored state, and answers those who watch it. Files, sockets and JSON
// are its own thread's business, which takes the datapath's lock only to copy things in or out, and which
// sleeps unless it is called or the datapath rings.
class ControlThread final : private control::Server::Subject {
 public:
  // The device obeys its state when this returns.
  explicit ControlThread(Progress& progress);
  ~ControlThread() override;

  // See lease_profiles.
  ProfileLease lease(control::ProfileId ev, control::ProfileId cc);

 private:
  std::vector<std::string> follow() override;
  control::Snapshot snapshot(control::Detail detail) override;
  void want_events(control::Server::Selection selection, bool wanted) override;

  void run();
  void pass_on_news();
  // These need `mutex_`. The first returns whether there was anything new.
  bool reload();
  std::vector<std::string> warn();
  control::ProfileHold hold(control::Store::Kind kind, control::ProfileId id);

  Progress& progress_;
  Observer& observer_;
  const control::Store store_;
  std::mutex mutex_;                 // taken before the datapath's lock
  std::optional<std::string> text_;  // of the state, when it was last read
  std::optional<control::Failure> unreadable_;
  std::set<std::string> told_;
  std::map<std::pair<control::Store::Kind, control::ProfileId>, std::weak_ptr<const void>> holds_;
  control::Server server_;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace mrc::device
