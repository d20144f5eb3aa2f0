#pragma once

// links.csv, binned into a grid for each tier of links.

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/model/topology.hpp"
#include "sim/report/chart_page.hpp"
#include "sim/report/histogram.hpp"

namespace mrc::report {

// As fabric::Topology has them.
struct Wiring {
  uint32_t nics = 1;
  uint32_t planes = 1;
  uint32_t nics_per_leaf = 1;
  uint32_t leaves = 1;
  uint32_t spines = 0;
  uint32_t spines_per_pod = 0;
  uint32_t cores_per_spine = 0;
  uint32_t leaf_uplinks = 0;
  uint32_t spine_uplinks = 0;
};

// A row for each leaf or spine, and a column for each NIC or switch that it has links to.
struct LinkGrid {
  struct Cell {
    double links = 0;
    std::array<double, 2> load_sums{};  // percentages, downward and upward
    double busiest = 0;
    double peak_queue = 0;
    double dropped = 0;
  };

  std::string name;
  HeatMap::Side rows;
  HeatMap::Side columns;
  std::vector<Cell> cells;  // by plane, row and column

  Cell& at(uint32_t plane, uint32_t row, uint32_t column) {
    return cells[(plane * rows.cells() + row / rows.per_cell) * columns.cells() + column / columns.per_cell];
  }
};

// One direction of one link.
struct NotableLink {
  std::string name;
  std::string from;
  double dropped = 0;
  double trimmed = 0;
  double paused_us = 0;
  double peak_queue = 0;
  double load = 0;
};

struct LinkLoads {
  uint64_t rows = 0;
  std::vector<LinkGrid> grids;     // from the NICs up
  std::vector<NotableLink> worst;  // by drops, then trims, pauses, queue and load
  Histogram switch_queues;         // each port's peak, in bytes
};

// nic7.p2 or p2.leaf5. Far quicker than fabric::parse_element, which forgives and explains.
std::optional<fabric::Node> node_named(std::string_view name, const Wiring& wiring);

// A grid has at most `most_cells`, or one for each plane.
LinkLoads read_link_loads(const std::filesystem::path& path, const Wiring& wiring, size_t most_cells);

}  // namespace mrc::report
