#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sim/paper/claim.hpp"
#include "sim/paper/runs.hpp"
#include "sim/report/chart_page.hpp"

namespace mrc::paper {

struct Findings {
  std::vector<Claim> claims;
  std::vector<report::Chart> charts;
};

enum class Length : uint8_t { quick, normal, long_run };

struct Experiment {
  std::string name;    // also of its file in scenarios/paper
  std::string source;  // "Fig. 9a"
  std::string title;
  Length length = Length::normal;
  std::string assumptions;
  std::vector<Variant> variants{Variant{}};
  Findings (*assess)(const Runs&) = nullptr;
};

// By theme, each in the file of its name.
std::vector<Experiment> production_experiments();
std::vector<Experiment> testbed_experiments();
std::vector<Experiment> path_experiments();
std::vector<Experiment> collective_experiments();
std::vector<Experiment> congestion_experiments();
std::vector<Experiment> design_experiments();

}  // namespace mrc::paper
