#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "sim/scenario/reader.hpp"

namespace mrc::scenario::test {

// 64 NICs on 8 leaves, in three lines.
inline const std::string kFabric = "[fabric]\nnics = 64\nnics_per_leaf = 8\n";
inline const std::string kTraffic = "[[traffic]]\npattern = 'permutation'\nsize = '1MB'\n";

struct Refusal {
  std::string input;
  std::string message;  // a part of it
};

// Each input must make `read` throw BadInput with its message.
template <class Read>
void expect_refusals(const std::vector<Refusal>& refusals, Read read) {
  for (const Refusal& refusal : refusals) {
    std::string message = "(accepted)";
    try {
      read(refusal.input);
    } catch (const BadInput& error) {
      message = error.what();
    }
    EXPECT_NE(message.find(refusal.message), std::string::npos) << refusal.input << "\ngave: " << message;
  }
}

inline const Flows& flows_of(const Scenario& scenario, size_t traffic = 0) {
  return std::get<Flows>(scenario.traffic.at(traffic).work);
}

// As "0>1 2>3".
inline std::string ends_of(const Scenario& scenario, size_t traffic = 0) {
  std::string text;
  for (const Flow& flow : flows_of(scenario, traffic).flows)
    text += (text.empty() ? "" : " ") + std::to_string(flow.from) + ">" + std::to_string(flow.to);
  return text;
}

}  // namespace mrc::scenario::test
