#pragma once

// Writes what is needed to build a fabric and configure it, one switch, NIC or row at a time.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/text/json.hpp"
#include "fabric/plan/folder.hpp"

namespace mrc::plan {

struct ExportOptions {
  std::string folder;              // new or empty
  std::vector<std::string> parts;  // of cabling, usids, nodes, linux and sonic; none means all
};

struct Exported {
  std::string folder;
  uint64_t files = 0;
  uint64_t bytes = 0;

  std::string text() const;
  Json json() const;
};

// `scenario` is a file's text, and `origin` its name in messages. If this throws, nothing is left behind.
Exported export_fabric(const std::string& scenario, const std::string& origin, const ExportOptions& options,
                       const Progress& progress);

}  // namespace mrc::plan
