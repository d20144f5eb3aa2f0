#include "sim/scenario/nic_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/core/suggest.hpp"
#include "fabric/model/element.hpp"
#include "sim/scenario/scenario.hpp"

namespace mrc::scenario {
namespace {

uint32_t parse_range_end(std::string_view end, std::string_view range, const fabric::Topology& topology) {
  while (end.starts_with(' ')) end.remove_prefix(1);
  while (end.ends_with(' ')) end.remove_suffix(1);
  if (end.starts_with("nic")) end.remove_prefix(3);
  if (end.empty() || end.find_first_not_of("0123456789") != std::string_view::npos) {
    throw BadInput(
        fmt::format(R"({} names no NICs; write 7, "nic7", "0-63", "all" or a list)", in_quotes(range)));
  }
  return fabric::parse_nic(end, topology);
}

void append_range(std::string_view range, const fabric::Topology& topology, std::vector<uint32_t>& nics) {
  uint32_t first = 0;
  uint32_t last = topology.nics() - 1;
  if (range.find("–") != std::string_view::npos) throw BadInput("the range has a long dash; write a plain -");
  if (range != "all") {
    const size_t dash = range.find('-');
    first = parse_range_end(range.substr(0, dash), range, topology);
    last = dash == std::string_view::npos ? first : parse_range_end(range.substr(dash + 1), range, topology);
  }
  if (last < first)
    throw BadInput(fmt::format("{} runs backwards; write \"{}-{}\"", in_quotes(range), last, first));
  if (nics.size() + (last - first) >= kMaxQps)
    throw BadInput(fmt::format("the list is longer than the limit of {}", kMaxQps));
  for (uint32_t nic = first; nic <= last; ++nic) nics.push_back(nic);
}

}  // namespace

std::vector<uint32_t> read_nics(const Setting& table, std::string_view key,
                                const fabric::Topology& topology) {
  const Setting list = table.get(key);
  std::vector<uint32_t> nics;
  for (const Setting& element : table.all(key)) {
    const std::string text =
        element.is_text() ? element.text() : std::to_string(element.integer<int64_t>(INT64_MIN, INT64_MAX));
    element.blame([&] {
      for (size_t at = 0; at <= text.size();) {
        const size_t comma = std::min(text.find(',', at), text.size());
        append_range(std::string_view{text}.substr(at, comma - at), topology, nics);
        at = comma + 1;
      }
    });
  }
  if (nics.empty()) list.fail("the list is empty; name at least one NIC");
  return nics;
}

std::vector<uint32_t> read_nic_set(const Setting& table, std::string_view key,
                                   const fabric::Topology& topology) {
  if (!table.find(key)) {
    std::vector<uint32_t> all(topology.nics());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  std::vector<uint32_t> nics = read_nics(table, key, topology);
  std::vector<uint32_t> sorted = nics;
  std::sort(sorted.begin(), sorted.end());
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end())
    table.get(key).fail(fmt::format("nic{} is named twice; name each NIC once", *twice));
  return nics;
}

void shuffle(std::vector<uint32_t>& nics, Random& random) {
  for (auto left = static_cast<uint32_t>(nics.size()); left > 1; --left)
    std::swap(nics[left - 1], nics[random.below(left)]);
}

}  // namespace mrc::scenario
