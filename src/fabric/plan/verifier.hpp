#pragma once

// Proves from an export's files that its paths arrive. It holds the tables of one plane at a time.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/text/json.hpp"
#include "fabric/plan/folder.hpp"

namespace mrc::plan {

constexpr uint64_t kDefaultMostPaths = 10'000'000;

struct Verification {
  std::vector<std::string> checked;  // the parts of the export
  bool all_paths = false;
  uint64_t paths = 0;  // SRv6 paths walked
  uint64_t plain = 0;  // ordinary addresses walked, each over all its branches
  uint64_t links = 0;
  uint64_t links_crossed = 0;  // in both directions, by SRv6 paths
  uint64_t problem_count = 0;
  std::vector<std::string> problems;  // the first few

  bool passed() const { return problem_count == 0; }
  std::string text() const;
  Json json() const;
};

// A fabric with more than `most_paths` has enough of them walked to cross every link.
// Throws BadInput for a file that is missing or cannot be understood.
Verification verify_export(const std::filesystem::path& folder, uint64_t most_paths,
                           const Progress& progress);

}  // namespace mrc::plan
