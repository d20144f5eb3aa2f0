#pragma once

// A device as its controller sees it: the stored state, and the processes that follow it. Nothing here
// may be called with a device's lock held, as that device would be among those asked.

#include <span>
#include <string>
#include <vector>

#include "device/control/profiles.hpp"
#include "device/control/reports.hpp"
#include "device/control/store.hpp"

namespace mrc::control {

// How the running processes took a change.
struct Uptake {
  unsigned applied = 0;
  std::vector<int> silent;  // did not answer in time, being stopped perhaps; they follow once they run
  std::vector<std::string> warnings;
};

// Store::change, and then waits until each process of the device sends by the new state.
Uptake change_device(const Store& store, const std::function<void(State&)>& edit);
// The second half of that.
Uptake announce_change(const Store& store);

enum class Detail : uint8_t { counters, evs };
// One for each process that answers in time. The others go to `silent`.
std::vector<Snapshot> take_snapshots(std::span<const Store> stores, Detail detail, std::vector<int>* silent);
inline std::vector<Snapshot> take_snapshots(const Store& store, Detail detail = Detail::counters,
                                            std::vector<int>* silent = nullptr) {
  return take_snapshots({&store, 1}, detail, silent);
}

// The EVs of a profile: the stored ones or, where each process finds its own, those now in use or denied.
// One that is not denied is good unless a running QP assumes it bad. Throws Failure.
std::vector<Snapshot::UsedEv> query_evs(const Store& store, ProfileId id);

}  // namespace mrc::control
