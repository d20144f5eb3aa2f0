#pragma once

#include <string>
#include <string_view>

#include "base/text/json.hpp"
#include "tools/perf/collectives.hpp"

namespace mrc::perf {

// The result of `mrc perf --collective`, in the columns of nccl-tests. Its arguments must outlive it.
class CollectiveReport {
 public:
  CollectiveReport(std::string_view name, const CollectivePlan& plan, const CollectiveResult& result);

  // Why the run counts as failed, or nothing.
  std::string fault() const;
  std::string text() const;
  Json json() const;

 private:
  std::string_view name_;
  std::string type_;
  std::string reduction_;
  int root_;
  const CollectivePlan& plan_;
  const CollectiveResult& result_;
  uint64_t wrong_ = 0;
  double mean_bus_rate_ = 0;
};

}  // namespace mrc::perf
