#include "sim/scenario/placement.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/scenario/nic_list.hpp"

namespace mrc::scenario {
namespace {

uint32_t count_ranks(const Setting& table, size_t offered, std::optional<uint64_t> implied) {
  const auto given = table.find("ranks");
  const uint64_t ranks = given ? given->integer<uint32_t>(2, kMostRanks) : implied.value_or(offered);
  if (ranks > offered) {
    given.value_or(table).fail(
        fmt::format("{} ranks need a NIC each, and {} {}; use fewer ranks or more NICs", ranks,
                    table.find("nics") ? "nics names" : "the fabric has", offered));
  }
  if (ranks < 2) table.find("nics").value_or(table).fail("a job needs at least 2 ranks, each on its own NIC");
  return static_cast<uint32_t>(ranks);
}

}  // namespace

std::vector<uint32_t> Placement::place(const Setting& table, Random random, std::optional<uint64_t> implied) {
  const bool named = table.find("nics").has_value();
  const auto placement = table.find("placement");
  const bool scattered = placement && placement->choice({"packed", "scattered"}) == 1;
  std::vector<uint32_t> nics;
  if (named || scattered) nics = read_nic_set(table, "nics", topology_);
  const uint32_t ranks = count_ranks(table, named ? nics.size() : topology_.nics(), implied);

  if (scattered) shuffle(nics, random);
  if (!named && !scattered) {
    nics = ranks < topology_.nics() ? lowest(ranks) : read_nic_set(table, "nics", topology_);
  } else if (!named && ranks < nics.size()) {
    std::stable_partition(nics.begin(), nics.end(), [this](uint32_t nic) { return !taken_[nic]; });
  }
  nics.resize(ranks);
  nics.shrink_to_fit();
  for (const uint32_t nic : nics) taken_[nic] = true;
  return nics;
}

// The free ones, and then as many of the others as are still needed.
std::vector<uint32_t> Placement::lowest(uint32_t ranks) {
  std::vector<uint32_t> nics;
  for (; first_free_ < taken_.size() && nics.size() < ranks; ++first_free_)
    if (!taken_[first_free_]) nics.push_back(first_free_);
  for (uint32_t nic = 0; nics.size() < ranks; ++nic)
    if (taken_[nic]) nics.push_back(nic);
  return nics;
}

}  // namespace mrc::scenario
