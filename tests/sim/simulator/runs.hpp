#pragma once

#include <string>
#include <vector>

#include "sim/results/figures.hpp"
#include "sim/scenario/reader.hpp"
#include "sim/simulator/simulate.hpp"

namespace mrc::sim::test {

// One flow across the spines of 8 planes of 100 Gb/s. It never ends unless it is given a size.
inline const std::string kOneFlow = R"(
  [fabric]
  nics = 32
  nics_per_leaf = 16
  [[traffic]]
  pattern = "pair"
  from = 0
  to = 16
)";

// Payload in a full packet under SRv6, over that and its headers, iCRC, FCS, preamble and gap.
constexpr double kEfficiency = 4096.0 / (4096 + 14 + 40 + 40 + 8 + 12 + 4 + 16 + 4 + 24);

struct Outcome : results::Results {
  explicit Outcome(const std::string& toml, const std::vector<std::string>& overrides = {})
      : Results(simulate(scenario::parse(toml, overrides), {.details = true})),
        first(figures_of(*this).front()) {}

  // Of all flows together.
  double gbps(Duration from, Duration to) const {
    uint64_t bytes = 0;
    for (auto at = from / series.interval; at < to / series.interval; ++at)
      bytes += series.samples.at(at).bytes;
    return results::gigabits_per_second(bytes, to - from);
  }

  results::Figures first;  // of the first traffic
};

}  // namespace mrc::sim::test
