#pragma once

// Scenario files. Everything here throws BadInput with the file, the line, the cause and a suggestion.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario/scenario.hpp"

namespace mrc::scenario {

struct Source {
  std::string file;                    // TOML; without one, the rest must say everything
  std::string topology_file;           // htsim's .topo, which supplies [fabric]
  std::string traffic_file;            // htsim's .cm, which becomes one [[traffic]] table
  std::vector<std::string> overrides;  // KEY=VALUE, as in fabric.nics=512 or traffic.0.size=1MB
};

struct File {
  std::string name;
  std::string content;
};

struct Loaded {
  Scenario scenario;
  // What repeats the run from any folder: scenario.toml, with the overrides and the defaults written
  // out, and then any files that it names.
  std::vector<File> resolved;
  // For each override, the complaint that it does nothing in this run, or else empty.
  std::vector<std::string> complaints;
};

// An override that does nothing is bad input.
Loaded load(const Source& source);

// Loads the runs of a study, in which an override need only matter to some.
class StudyLoader {
 public:
  // The first `typed` overrides of each run are the user's, and have the same keys in every run.
  explicit StudyLoader(size_t typed) : typed_(typed) {}

  Loaded load(const Source& source);
  // After the last run: throws BadInput for an override that did nothing in any.
  void finish() const;

 private:
  size_t typed_;
  std::optional<std::vector<std::string>> complaints_;
};

// For a program's own scenarios: an override that does nothing is among the warnings.
Scenario parse(std::string_view toml, const std::vector<std::string>& overrides = {});

}  // namespace mrc::scenario
