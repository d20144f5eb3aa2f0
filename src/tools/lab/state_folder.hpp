#pragma once

#include <filesystem>
#include <string_view>

#include "base/os/file_descriptor.hpp"

namespace mrc::lab {

// Where a lab's hosts keep what their controllers set: a private temporary folder that goes with the lab.
// That of a lab which was killed is removed by the next.
class StateFolder {
 public:
  // Throws Error.
  explicit StateFolder(std::string_view scenario);
  ~StateFolder();

  const std::filesystem::path& path() const { return path_; }
  // A copy of the scenario, from which controllers learn the fabric's names.
  static std::filesystem::path fabric_file(const std::filesystem::path& folder) {
    return folder / "fabric.toml";
  }

 private:
  std::filesystem::path path_;
  FileDescriptor lock_;
};

}  // namespace mrc::lab
