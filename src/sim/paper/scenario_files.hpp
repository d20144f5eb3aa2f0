#pragma once

// The files of scenarios/paper, which the build copies into the program.

#include <span>
#include <string_view>

namespace mrc::paper {

struct ScenarioFile {
  std::string_view name;  // without its ending
  std::string_view text;
};

std::span<const ScenarioFile> scenario_files();

}  // namespace mrc::paper
