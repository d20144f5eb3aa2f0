#pragma once

#include <string>

#include "base/text/json.hpp"
#include "fabric/model/config.hpp"
#include "tools/lab/fabric_status.hpp"
#include "tools/perf/perf.hpp"

namespace mrc::perf {

// `mrc perf --fabric`: from the first NIC of an embedded fabric to the first on its last leaf.
class FabricRun {
 public:
  // Throws BadInput.
  explicit FabricRun(const std::string& file);

  // The times of the file's faults count from the start of the measurement.
  Result run(const Plan& plan, Options options);

  // What the run's own report lacks.
  std::string text(const Result& result) const;
  Json json(const Result& result) const;

 private:
  fabric::FabricConfig config_;
  uint32_t target_ = 1;
  lab::ElementCounters counters_;
};

}  // namespace mrc::perf
