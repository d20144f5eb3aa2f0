#include "sim/workload/workload.hpp"

#include "sim/workload/flows_workload.hpp"
#include "sim/workload/jobs.hpp"

namespace mrc::workload {

std::unique_ptr<Workload> make_workload(const scenario::Scenario& scenario, size_t index) {
  const auto& work = scenario.traffic[index].work;
  if (std::holds_alternative<scenario::Collective>(work)) return make_collective(scenario, index);
  if (std::holds_alternative<scenario::Training>(work)) return make_training(scenario, index);
  return std::make_unique<FlowsWorkload>(scenario, index);
}

}  // namespace mrc::workload
