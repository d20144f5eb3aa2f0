#pragma once

// The cabling list: a row for each link.

#include <filesystem>
#include <functional>
#include <string>

#include "base/text/csv_writer.hpp"
#include "fabric/model/topology.hpp"
#include "fabric/plan/folder.hpp"

namespace mrc::plan {

void write_cabling(const fabric::Topology& topology, CsvWriter& csv, const Progress& progress);

// Reports each link that the list wires or labels differently, repeats or lacks. The rows may be in any
// order. Throws BadInput for a row that names no port.
void check_cabling(const fabric::Topology& topology, const std::filesystem::path& file,
                   const std::function<void(std::string)>& report, const Progress& progress);

}  // namespace mrc::plan
