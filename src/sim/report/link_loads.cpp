#include "sim/report/link_loads.hpp"

#include <algorithm>
#include <charconv>
#include <tuple>

#include "base/core/suggest.hpp"
#include "sim/report/fields.hpp"

namespace mrc::report {
namespace {

using fabric::Tier;

constexpr size_t kWorstLinks = 5;

// Takes a word and the number after it from the front of `text`.
bool take_numbered(std::string_view& text, std::string_view word, uint32_t& number) {
  if (!text.starts_with(word)) return false;
  const std::from_chars_result read = std::from_chars(text.begin() + word.size(), text.end(), number);
  if (read.ec != std::errc{}) return false;
  text = {read.ptr, text.end()};
  return true;
}

LinkGrid make_grid(LinkGrid grid, uint32_t planes, size_t most_cells) {
  constexpr uint32_t kLongestSide = 64;
  const size_t most_in_plane = std::max<size_t>(most_cells / planes, 1);
  for (;;) {
    HeatMap::Side& longer = grid.rows.cells() >= grid.columns.cells() ? grid.rows : grid.columns;
    if (longer.cells() <= kLongestSide && size_t{grid.rows.cells()} * grid.columns.cells() <= most_in_plane)
      break;
    longer.per_cell *= 2;
  }
  grid.cells.resize(size_t{planes} * grid.rows.cells() * grid.columns.cells());
  return grid;
}

// Idle links have no row in the file, yet count towards a cell's mean.
void wire_fully(LinkGrid& grid, uint32_t planes, double links_between_two) {
  const auto covered = [](const HeatMap::Side& side, uint32_t first) {
    return static_cast<double>(std::min(side.per_cell, side.count - first));
  };
  for (uint32_t plane = 0; plane < planes; ++plane) {
    for (uint32_t row = 0; row < grid.rows.count; row += grid.rows.per_cell) {
      for (uint32_t column = 0; column < grid.columns.count; column += grid.columns.per_cell)
        grid.at(plane, row, column).links =
            covered(grid.rows, row) * covered(grid.columns, column) * links_between_two;
    }
  }
}

std::vector<LinkGrid> make_grids(const Wiring& wiring, size_t most_cells) {
  std::vector<LinkGrid> grids;
  const auto add = [&](LinkGrid grid) -> LinkGrid& {
    return grids.emplace_back(make_grid(std::move(grid), wiring.planes, most_cells));
  };
  const uint32_t leaves = (wiring.nics + wiring.nics_per_leaf - 1) / wiring.nics_per_leaf;
  LinkGrid& edge = add({"NICs and leaves", {"leaf", leaves}, {"port", wiring.nics_per_leaf}});
  for (uint32_t plane = 0; plane < wiring.planes; ++plane) {
    for (uint32_t nic = 0; nic < wiring.nics; ++nic)
      ++edge.at(plane, nic / wiring.nics_per_leaf, nic % wiring.nics_per_leaf).links;
  }
  if (wiring.spines == 0 || wiring.spines_per_pod == 0) return grids;
  const char* spine = wiring.spines > wiring.spines_per_pod ? "pod's spine" : "spine";
  wire_fully(add({"Leaves and spines", {"leaf", wiring.leaves}, {spine, wiring.spines_per_pod}}),
             wiring.planes, static_cast<double>(wiring.leaf_uplinks) / wiring.spines_per_pod);
  if (wiring.cores_per_spine == 0) return grids;
  wire_fully(add({"Spines and cores", {"spine", wiring.spines}, {"its core", wiring.cores_per_spine}}),
             wiring.planes, static_cast<double>(wiring.spine_uplinks) / wiring.cores_per_spine);
  return grids;
}

LinkGrid::Cell* cell_between(fabric::Node lower, fabric::Node upper, std::vector<LinkGrid>& grids) {
  const auto tier = static_cast<size_t>(lower.tier);
  if (tier >= grids.size() || upper.tier != above(lower.tier)) return nullptr;
  LinkGrid& grid = grids[tier];
  const uint32_t width = grid.columns.count;
  return lower.tier == Tier::nic ? &grid.at(lower.plane, lower.index / width, lower.index % width)
                                 : &grid.at(lower.plane, lower.index, upper.index % width);
}

bool is_worse(const NotableLink& a, const NotableLink& b) {
  return std::tie(a.dropped, a.trimmed, a.paused_us, a.peak_queue, a.load) >
         std::tie(b.dropped, b.trimmed, b.paused_us, b.peak_queue, b.load);
}

class LinkRows {
 public:
  LinkRows(const std::filesystem::path& path, const Wiring& wiring) : csv_(path), wiring_(wiring) {}

  void add_to(LinkLoads& loads) {
    for (; csv_.next_row(); ++loads.rows) add_row(loads);
  }

 private:
  void add_row(LinkLoads& loads) const {
    const fabric::Node from = node_in(from_);
    const fabric::Node to = node_in(to_);
    const bool upward = from.tier < to.tier;
    LinkGrid::Cell* cell = upward ? cell_between(from, to, loads.grids) : cell_between(to, from, loads.grids);
    if (cell == nullptr) csv_.fail("this fabric has no such link");

    NotableLink link{.trimmed = amount_in(csv_, trimmed_),
                     .paused_us = amount_in(csv_, paused_),
                     .peak_queue = amount_in(csv_, queue_),
                     .load = amount_in(csv_, load_)};
    for (const size_t column : drops_) link.dropped += amount_in(csv_, column);
    cell->load_sums.at(upward ? 1 : 0) += link.load;
    cell->busiest = std::max(cell->busiest, link.load);
    cell->peak_queue = std::max(cell->peak_queue, link.peak_queue);
    cell->dropped += link.dropped;
    if (from.tier != Tier::nic) loads.switch_queues.add(link.peak_queue);

    std::vector<NotableLink>& worst = loads.worst;
    if (worst.size() == kWorstLinks && !is_worse(link, worst.back())) return;
    link.name = csv_.text(link_);
    link.from = csv_.text(from_);
    worst.insert(std::upper_bound(worst.begin(), worst.end(), link, is_worse), link);
    worst.resize(std::min(worst.size(), kWorstLinks));
  }

  fabric::Node node_in(size_t column) const {
    if (const auto node = node_named(csv_.text(column), wiring_)) return *node;
    csv_.fail(in_quotes(csv_.text(column)) + " is not a switch or a NIC's port in this fabric");
  }

  CsvReader csv_;
  Wiring wiring_;
  size_t link_ = csv_.column("link");
  size_t from_ = csv_.column("from");
  size_t to_ = csv_.column("to");
  size_t load_ = csv_.column("utilisation_percent");
  size_t queue_ = csv_.column("peak_queue_bytes");
  size_t trimmed_ = csv_.column("trimmed_packets");
  size_t paused_ = csv_.column("paused_us");
  std::array<size_t, 3> drops_{csv_.column("overflowed_packets"), csv_.column("no_carrier_packets"),
                               csv_.column("lost_packets")};
};

}  // namespace

std::optional<fabric::Node> node_named(std::string_view name, const Wiring& wiring) {
  uint32_t plane = 0;
  uint32_t index = 0;
  const auto node = [&](Tier tier, uint64_t count) -> std::optional<fabric::Node> {
    if (!name.empty() || plane >= wiring.planes || index >= count) return std::nullopt;
    return fabric::Node{tier, static_cast<uint8_t>(plane), index};
  };
  if (take_numbered(name, "nic", index) && take_numbered(name, ".p", plane))
    return node(Tier::nic, wiring.nics);
  if (!take_numbered(name, "p", plane)) return std::nullopt;
  if (take_numbered(name, ".leaf", index)) return node(Tier::leaf, wiring.leaves);
  if (take_numbered(name, ".spine", index)) return node(Tier::spine, wiring.spines);
  if (take_numbered(name, ".core", index))
    return node(Tier::core, uint64_t{wiring.spines_per_pod} * wiring.cores_per_spine);
  return std::nullopt;
}

LinkLoads read_link_loads(const std::filesystem::path& path, const Wiring& wiring, size_t most_cells) {
  LinkLoads loads{.grids = make_grids(wiring, most_cells)};
  LinkRows{path, wiring}.add_to(loads);
  return loads;
}

}  // namespace mrc::report
