#pragma once

#include <vector>

#include "admin/state_view.hpp"
#include "control/reports.hpp"

namespace mrc::admin {

// Every process on some devices, at one time.
struct Census {
  static Census take(const std::vector<control::Store>& stores);

  std::vector<control::Snapshot> processes;
  std::vector<int> silent;
};

// Rates are those between the two. A process that is not in the first has none yet.
View view_activity(const Census& before, const Census& now);

}  // namespace mrc::admin
