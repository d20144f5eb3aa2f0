#pragma once

#include <vector>

#include "device/control/reports.hpp"
#include "tools/ctl/state_view.hpp"

namespace mrc::watch {

// Every process on some devices, at one time.
struct Census {
  static Census take(const std::vector<control::Store>& stores);

  std::vector<control::Snapshot> processes;
  std::vector<int> silent;
};

// Rates are those between the two. A process that is not in the first has none yet.
ctl::View view_activity(const Census& before, const Census& now);

}  // namespace mrc::watch
