#include "sim/paper/reproduction.hpp"

#include <fmt/core.h>

#include "base/text/words.hpp"
#include "sim/paper/catalogue.hpp"

namespace mrc::paper {
namespace {

struct UnderWay {
  size_t runs_left = 0;
  Runs runs;
  std::string breakdown;
  std::optional<Findings> findings;
};

}  // namespace

Reproduction::Reproduction(std::vector<const Experiment*> experiments, const study::Resources& resources)
    : experiments_(std::move(experiments)), batch_(resources, true) {
  for (size_t index = 0; index < experiments_.size(); ++index) {
    for (const Variant& variant : experiments_[index]->variants) {
      for (unsigned seed = 1; seed <= variant.seeds; ++seed) {
        batch_.add(load(*experiments_[index], variant, seed));
        places_.push_back({index, &variant});
      }
    }
  }
}

void Reproduction::run() {
  std::vector<UnderWay> states(experiments_.size());
  for (const Place& place : places_) ++states[place.experiment].runs_left;

  batch_.run([&](size_t index, results::Results results) {
    const Place& place = places_[index];
    UnderWay& state = states[place.experiment];
    // A job that dies is a finding, but a run that broke down has no results at all.
    if (results.traffic.empty()) state.breakdown = results.problems.front();
    results.links = std::vector<results::Link>{};  // the bulk of the results, which nothing here reads
    state.runs.add(place.variant->label, {&batch_.scenario(index), std::move(results)});
    if (--state.runs_left > 0) return;
    if (state.breakdown.empty()) state.findings = experiments_[place.experiment]->assess(state.runs);
    state.runs = {};
  });

  size_t unfinished = 0;
  for (size_t index = 0; index < states.size(); ++index) {
    UnderWay& state = states[index];
    if (state.findings) {
      finished_.push_back({experiments_[index], std::move(*state.findings)});
    } else if (!state.breakdown.empty()) {
      problems_.push_back(fmt::format("{} broke down: {}", experiments_[index]->name, state.breakdown));
    } else {
      ++unfinished;
    }
  }
  if (unfinished > 0)
    problems_.push_back(fmt::format("interrupted, with {} of {} unfinished", unfinished,
                                    counted(states.size(), "experiment")));
}

}  // namespace mrc::paper
