#pragma once

#include <string>
#include <vector>

#include "device/control/store.hpp"

namespace mrc::watch {

// The devices' processes and drains, in Prometheus's text format.
std::string collect_metrics(const std::vector<control::Store>& stores);

}  // namespace mrc::watch
