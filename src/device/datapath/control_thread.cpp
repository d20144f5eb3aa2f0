#include "device/datapath/control_thread.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <cstdio>

#include "base/os/thread.hpp"
#include "device/control/state_file.hpp"
#include "device/datapath/progress.hpp"

namespace mrc::device {
namespace {

// Events ring far more often than the state needs reading.
constexpr Duration kLeastBetweenLooks = 100ms;

}  // namespace

// It listens before it reads, so that it misses no change.
ControlThread::ControlThread(Progress& progress)
    : progress_(progress),
      observer_(Progress::Lock(progress)->observer()),
      store_(Progress::Lock(progress)->planes().front().ip),
      server_(store_, *this) {
  follow();
  thread_ = start_without_signals([this] { run(); });
}

ControlThread::~ControlThread() {
  stopping_ = true;
  observer_.ring();
  thread_.join();
}

void ControlThread::run() {
  pthread_setname_np(pthread_self(), "mrc-control");
  for (Time next_look = monotonic_now() + kLeastBetweenLooks; !stopping_;) {
    try {
      server_.serve_until(observer_.bell());
      eventfd_t rings = 0;
      eventfd_read(observer_.bell(), &rings);
      if (observer_.take_news()) pass_on_news();
      if (monotonic_now() < next_look) continue;
      next_look = monotonic_now() + kLeastBetweenLooks;
      const std::lock_guard lock(mutex_);
      if (reload()) warn();
    } catch (const std::exception&) {
      std::this_thread::sleep_for(kLeastBetweenLooks);  // being watched must never end the program
    }
  }
}

void ControlThread::pass_on_news() {
  for (const auto selection : {Observer::Selection::all, Observer::Selection::by_event_mask}) {
    Observer::Events events = Progress::Lock(progress_)->observer().take_events(selection);
    for (control::PathEvent& event : events.kept) event.process = getpid();
    server_.publish(selection, events.kept, events.dropped);
  }
  const std::lock_guard lock(mutex_);
  warn();
}

// A state that cannot be read leaves the last one in force.
bool ControlThread::reload() {
  try {
    std::optional<std::string> text = store_.read_text();
    if (text == text_ && !unreadable_) return false;
    control::State state = text ? control::parse_state(*text, store_.file()) : control::State{};
    Progress::Lock(progress_)->policy().set_state(std::move(state));
    text_ = std::move(text);
    unreadable_.reset();
    return true;
  } catch (const control::Failure& failure) {
    return !std::exchange(unreadable_, failure);
  }
}

std::vector<std::string> ControlThread::warn() {
  std::vector<std::string> warnings = Progress::Lock(progress_)->policy().warnings();
  if (unreadable_)
    warnings.push_back(fmt::format("the controller's settings are not followed: {}", unreadable_->what()));
  for (const std::string& warning : warnings) {
    if (!told_.contains(warning))
      std::fputs(fmt::format("softmrc {}: {}\n", to_string(store_.device()), warning).c_str(), stderr);
  }
  told_ = {warnings.begin(), warnings.end()};
  return warnings;
}

std::vector<std::string> ControlThread::follow() {
  const std::lock_guard lock(mutex_);
  reload();
  return warn();
}

control::Snapshot ControlThread::snapshot(control::Detail detail) {
  control::Snapshot snapshot{
      .process = getpid(), .program = program_invocation_short_name, .device = to_string(store_.device())};
  const std::lock_guard lock(mutex_);
  reload();
  snapshot.warnings = warn();
  const Progress::Lock datapath(progress_);
  snapshot.udp_port = datapath->link().udp_port(0);
  snapshot.taken = monotonic_now();
  snapshot.counters = datapath->statistics();
  observer_.describe(detail, snapshot);
  return snapshot;
}

void ControlThread::want_events(control::Server::Selection selection, bool wanted) {
  const Progress::Lock datapath(progress_);
  observer_.want_events(selection, wanted);
  observer_.take_events(selection);
}

control::ProfileHold ControlThread::hold(control::Store::Kind kind, control::ProfileId id) {
  if (id == control::kDefaultProfile) return nullptr;
  std::erase_if(holds_, [](const auto& entry) { return entry.second.expired(); });
  control::ProfileHold shared = holds_[{kind, id}].lock();
  if (!shared) holds_[{kind, id}] = shared = store_.hold(kind, id);
  return shared;
}

ProfileLease ControlThread::lease(control::ProfileId ev, control::ProfileId cc) {
  const std::lock_guard lock(mutex_);
  ProfileLease lease{ev, cc, hold(control::Store::Kind::ev, ev), hold(control::Store::Kind::cc, cc)};
  reload();
  if (unreadable_) throw control::Failure(*unreadable_);
  Progress::Lock(progress_)->policy().admit(lease);
  return lease;
}

}  // namespace mrc::device
