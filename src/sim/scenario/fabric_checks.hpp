#pragma once

// What a simulation asks of its fabric and faults. A live lab has no such limits, so the fabric's own reader
// allows more. These throw BadInput.

#include "base/text/setting.hpp"
#include "sim/scenario/scenario.hpp"

namespace mrc::scenario {

// Without random flaps.
constexpr uint32_t kMaxFaults = 100'000;

// Also warns of a fault that comes too late.
void check_fabric(const Setting& top, Scenario& scenario);
// Once the failures of .cm files are among the faults.
void check_fault_count(const Setting& top, const Scenario& scenario);

}  // namespace mrc::scenario
