#include "device/control/controller.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "device/control/channel.hpp"
#include "device/control/messages.hpp"

namespace mrc::control {
namespace {

// Returns whether the process gave an answer that `take` could read.
template <class Take>
bool read_answer(const Call& call, Take take) {
  try {
    if (call.answer) take(Json::parse(*call.answer));
    return call.answer.has_value();
  } catch (const BadInput&) {
    return false;
  }
}

}  // namespace

Uptake change_device(const Store& store, const std::function<void(State&)>& edit) {
  try {
    store.change(edit);
  } catch (const EntryFailure&) {
    announce_change(store);
    throw;
  }
  return announce_change(store);
}

Uptake announce_change(const Store& store) {
  Uptake uptake;
  for (const Call& call : call_processes({&store, 1}, request::kFollow)) {
    const bool answered = read_answer(call, [&](const Json& answer) {
      for (const std::string& warning : warnings_from(answer))
        uptake.warnings.push_back(fmt::format("process {}: {}", call.process, warning));
    });
    if (answered) ++uptake.applied;
    if (!answered) uptake.silent.push_back(call.process);
  }
  return uptake;
}

std::vector<Snapshot> take_snapshots(std::span<const Store> stores, Detail detail, std::vector<int>* silent) {
  std::vector<Snapshot> snapshots;
  for (const Call& call :
       call_processes(stores, detail == Detail::evs ? request::kEvs : request::kCounters)) {
    const bool answered =
        read_answer(call, [&](const Json& answer) { snapshots.push_back(snapshot_from(answer)); });
    if (!answered && silent != nullptr) silent->push_back(call.process);
  }
  return snapshots;
}

std::vector<Snapshot::UsedEv> query_evs(const Store& store, ProfileId id) {
  using engine::EvState;
  const State state = store.read();
  const EvProfile profile = ev_profile(state, id);
  if (profile.state == ProfileState::init)
    throw Failure(ENOENT, fmt::format("EV profile {} does not exist", id));

  EvFormat format = format_of(state, profile, EvFormat::ecmp);
  std::map<Ev, EvState> seen;
  for (const Snapshot& snapshot : take_snapshots(store, Detail::evs)) {
    for (const Snapshot::UsedEv& used : snapshot.evs) {
      if (used.profile != id) continue;
      format = used.format;
      seen[used.ev] = std::max(seen[used.ev], used.state);
    }
  }
  for (const Ev& ev : profile.denied) seen[ev] = EvState::denied;

  std::vector<Snapshot::UsedEv> evs;
  evs.reserve(std::max(profile.evs.size(), seen.size()));
  for (const Ev& ev : profile.evs) evs.push_back({id, ev, format, seen[ev]});
  if (!evs.empty()) return evs;
  for (const auto& [ev, ev_state] : seen) evs.push_back({id, ev, format, ev_state});
  return evs;
}

}  // namespace mrc::control
