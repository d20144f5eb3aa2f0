#include "sim/paper/runs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text/words.hpp"
#include "sim/results/figures.hpp"

namespace mrc::paper {
namespace {

Score higher(const Score& a, const Score& b) { return b.mean > a.mean ? b : a; }

}  // namespace

Overrides joined(Overrides first, const Overrides& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Overrides roce_at(unsigned gbps, unsigned qps) {
  return {"transport.kind=roce", "fabric.planes=1", fmt::format("fabric.link_rate={}Gb/s", gbps),
          fmt::format("transport.qps={}", qps)};
}

void add_tries(std::vector<Variant>& variants, const Variant& roce) {
  for (const std::string_view profile : kProfiles) {
    variants.push_back({label_of_try(roce.label, profile),
                        joined(roce.overrides, {fmt::format("transport.roce.dcqcn={}", profile)}),
                        roce.seeds});
  }
}

std::string label_of_try(const std::string& label, std::string_view profile) {
  return profile == "off" ? label + ", PFC alone" : fmt::format("{}, DCQCN {}", label, profile);
}

std::string roce_label(unsigned qps) { return "RoCE, " + counted(qps, "QP"); }

void Runs::add(const std::string& label, Run run) {
  std::vector<Run>& runs = by_label_[label];
  const auto later = std::find_if(
      runs.begin(), runs.end(), [&](const Run& other) { return other.scenario->seed > run.scenario->seed; });
  runs.insert(later, std::move(run));
}

Score Runs::score(const std::string& label, const Measure& measure) const {
  std::vector<double> values;
  for (const Run& run : all(label)) values.push_back(measure(run));
  const results::Distribution spread = results::distribution_of(std::move(values));
  return {spread.mean, spread.min, spread.max, label};
}

Score Runs::best_try(const std::string& label, const Measure& measure) const {
  return higher(best_dcqcn(label, measure), score(label_of_try(label, "off"), measure));
}

Score Runs::best_dcqcn(const std::string& label, const Measure& measure) const {
  return higher(score(label_of_try(label, "hpcc"), measure), score(label_of_try(label, "nvidia"), measure));
}

}  // namespace mrc::paper
