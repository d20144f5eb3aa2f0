#include "workload/workload.hpp"

#include "workload/flows_workload.hpp"

namespace mrc::workload {

std::unique_ptr<Workload> make_workload(const scenario::Scenario& scenario, size_t index) {
  return std::make_unique<FlowsWorkload>(scenario, index);
}

}  // namespace mrc::workload
