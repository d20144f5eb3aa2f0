#pragma once

// One scenario under MRC and under RoCE. RoCE gets several tries, and its best is reported.

#include <optional>
#include <string>
#include <vector>

#include "sim/study/batch.hpp"
#include "sim/study/metrics.hpp"

namespace mrc::study {

struct ComparisonPlan {
  scenario::Source source;
  // RoCE's tries are all pairs of these. By default, the usual ones and the scenario's own.
  std::vector<std::string> qps;
  std::vector<std::string> profiles;
  bool same_fabric = false;
  bool details = false;  // for folders and a report
  std::string metric;    // the headline; if empty, the one that suits the traffic
};

// Run 0 is MRC's, and the rest are RoCE's.
class Comparison {
 public:
  struct Side {
    size_t run = 0;
    Outcome outcome;
    results::Results results;
  };

  // Loads and checks every run. Throws BadInput.
  Comparison(ComparisonPlan plan, const Resources& resources);

  void run();

  const scenario::Source& source() const { return plan_.source; }
  const Batch& batch() const { return batch_; }
  const Metrics& metrics() const { return metrics_; }
  const std::vector<scenario::File>& resolved(size_t run) const { return resolved_[run]; }
  // How the two sides' conditions differ, a sentence each.
  const std::vector<std::string>& notes() const { return notes_; }

  // Each is missing if an interruption came first.
  const std::vector<std::optional<Outcome>>& outcomes() const { return outcomes_; }
  const std::optional<Side>& mrc() const { return mrc_; }
  const std::optional<Side>& roce() const { return roce_; }
  // Why the comparison is not a success, a sentence each.
  std::vector<std::string> problems() const;

 private:
  Batch load_runs(const Resources& resources);
  bool is_better(const Side& a, const Side& b) const;

  ComparisonPlan plan_;
  std::vector<std::vector<scenario::File>> resolved_;
  std::vector<std::string> notes_;
  Batch batch_;
  Metrics metrics_;
  std::vector<std::optional<Outcome>> outcomes_;
  std::optional<Side> mrc_;
  std::optional<Side> roce_;
};

std::string_view name_of(scenario::DcqcnProfile profile);

}  // namespace mrc::study
