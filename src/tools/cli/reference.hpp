#pragma once

// Manual pages and shell completion, made from the declarations that also make the help.

#include <map>
#include <string>

#include "tools/cli/command.hpp"

namespace mrc::cli {

// By file name: mrc.1, and mrc-lab-up.1 and its like for each command.
std::map<std::string, std::string> manual_pages(const std::vector<CommandEntry>& commands);

// For bash, and for zsh after bashcompinit.
std::string completion_script(const std::vector<CommandEntry>& commands);

}  // namespace mrc::cli
