#pragma once

// Scenario files. Everything here throws BadInput with the file, the line, the cause and a suggestion.

#include <string>
#include <string_view>
#include <vector>

#include "scenario/scenario.hpp"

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
};

Loaded load(const Source& source);
Scenario parse(std::string_view toml, const std::vector<std::string>& overrides = {});

}  // namespace mrc::scenario
