#pragma once

// The runs of one experiment: its scenario file under several sets of overrides and seeds.

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sim/results/results.hpp"
#include "sim/scenario/scenario.hpp"

namespace mrc::paper {

using Overrides = std::vector<std::string>;

Overrides joined(Overrides first, const Overrides& second);

struct Variant {
  std::string label;
  Overrides overrides;  // as for --set
  unsigned seeds = 1;   // it runs with each from 1 to this
};

// RoCE on one plane of the NIC's whole rate.
Overrides roce_at(unsigned gbps, unsigned qps);

constexpr std::array<std::string_view, 3> kProfiles{"hpcc", "nvidia", "off"};

// Adds a variant for each of kProfiles.
void add_tries(std::vector<Variant>& variants, const Variant& roce);
std::string label_of_try(const std::string& label, std::string_view profile);
std::string roce_label(unsigned qps);

struct Run {
  const scenario::Scenario* scenario = nullptr;
  results::Results results;
};

// A figure over the seeds of one variant.
struct Score {
  double mean = 0;
  double min = 0;
  double max = 0;
  std::string label;
};

class Runs {
 public:
  using Measure = std::function<double(const Run&)>;

  void add(const std::string& label, Run run);

  // In the order of their seeds.
  const std::vector<Run>& all(const std::string& label) const { return by_label_.at(label); }
  const Run& first(const std::string& label) const { return all(label).front(); }
  // Of an experiment without variants.
  const Run& only() const { return first(""); }

  Score score(const std::string& label, const Measure& measure) const;
  // Of the tries that add_tries made, the one with the highest mean.
  Score best_try(const std::string& label, const Measure& measure) const;
  // The same, for a claim about DCQCN: PFC alone does not count.
  Score best_dcqcn(const std::string& label, const Measure& measure) const;

 private:
  std::map<std::string, std::vector<Run>> by_label_;
};

}  // namespace mrc::paper
