#pragma once

// The figures that runs are set side by side on. docs/reference/results.md defines them.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/json.hpp"
#include "sim/results/results.hpp"
#include "sim/study/batch.hpp"

namespace mrc::study {

enum class Unit : uint8_t { count, bytes, microseconds, gbps, percent, money };

struct Metric {
  std::string name;         // with its unit, for CSV, JSON and --metric
  std::string_view figure;  // "mean goodput"
  Unit unit = Unit::count;
  bool more_is_better = false;
  bool is_main = false;           // worth a line in a short table
  std::optional<size_t> traffic;  // its table's position; otherwise it is of the whole run
  std::string scope;              // that table's name, or how the run's jobs are combined

  std::string title() const { return std::string{figure} + (scope.empty() ? "" : " (" + scope + ")"); }
  bool prefers(double a, double b) const { return more_is_better ? a > b : a < b; }
  std::string format(double value) const;
};

// What is kept of a run.
struct Outcome {
  bool complete = false;
  std::string problem;
  std::vector<double> values;  // one for each metric; NaN where the run has no such figure
};

class Metrics {
 public:
  // `headline` names the metric that runs are judged by. If it is empty, the one that suits the traffic is
  // taken. Throws BadInput.
  Metrics(const Batch& batch, std::string_view headline);

  const std::vector<Metric>& all() const { return all_; }
  size_t position_of(std::string_view name) const;
  size_t headline() const { return headline_; }

  Outcome outcome_of(const scenario::Scenario& scenario, const results::Results& results) const;
  Json to_json(const Outcome& outcome) const;

 private:
  std::vector<Metric> all_;
  std::vector<uint32_t> tables_;  // the positions of those that have metrics of their own
  size_t headline_ = 0;
};

}  // namespace mrc::study
