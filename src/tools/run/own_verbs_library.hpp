#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace mrc::run {

// The libibverbs that the loader would give the program, by its RPATH, LD_LIBRARY_PATH or the system's
// folders. The program is not run.
std::optional<std::filesystem::path> own_verbs_library(const std::string& program);

}  // namespace mrc::run
