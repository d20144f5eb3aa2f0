#pragma once

// Runs experiments side by side, and assesses each as soon as its runs have ended.

#include <optional>
#include <string>
#include <vector>

#include "sim/paper/experiment.hpp"
#include "sim/study/batch.hpp"

namespace mrc::paper {

struct Finished {
  const Experiment* experiment = nullptr;
  Findings findings;
};

class Reproduction {
 public:
  // Loads and checks every run. Throws BadInput.
  Reproduction(std::vector<const Experiment*> experiments, const study::Resources& resources);

  void run();

  const study::Batch& batch() const { return batch_; }
  // In the order given, without those that an interruption cut short or that broke down.
  const std::vector<Finished>& finished() const { return finished_; }
  // Why some are missing, a sentence each. To differ from the paper is no problem.
  const std::vector<std::string>& problems() const { return problems_; }

 private:
  struct Place {
    size_t experiment = 0;
    const Variant* variant = nullptr;
  };

  std::vector<const Experiment*> experiments_;
  study::Batch batch_;
  std::vector<Place> places_;  // of each run of the batch
  std::vector<Finished> finished_;
  std::vector<std::string> problems_;
};

}  // namespace mrc::paper
