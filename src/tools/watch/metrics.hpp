#pragma once

#include <string>
#include <vector>

#include "control/store.hpp"

namespace mrc::admin {

// The devices' processes and drains, in Prometheus's text format.
std::string collect_metrics(const std::vector<control::Store>& stores);

}  // namespace mrc::admin
