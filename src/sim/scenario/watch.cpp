#include "sim/scenario/watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/suggest.hpp"
#include "fabric/model/element.hpp"
#include "sim/scenario/values.hpp"

namespace mrc::scenario {
namespace {

using fabric::Element;
using fabric::PortId;

constexpr std::string_view kArrow = "->";

std::optional<std::pair<std::string_view, std::string_view>> split_at_arrow(std::string_view text) {
  const size_t arrow = text.find(kArrow);
  if (arrow == std::string_view::npos) return std::nullopt;
  std::string_view from = text.substr(0, arrow);
  std::string_view to = text.substr(arrow + kArrow.size());
  while (from.ends_with(' ')) from.remove_suffix(1);
  while (to.starts_with(' ')) to.remove_prefix(1);
  return std::pair{from, to};
}

// Both ends of each of its links.
std::vector<PortId> ports_over(const Element& element, const fabric::Topology& topology) {
  std::vector<PortId> ports;
  for (const PortId lower : links_of(topology, element))
    ports.insert(ports.end(), {lower, topology.peer(lower).value_or(lower)});
  return ports;
}

Element parse_link_end(std::string_view name, const fabric::Topology& topology) {
  const Element end = parse_element(name, topology);
  if (end.kind != Element::Kind::node && end.kind != Element::Kind::nic)
    throw BadInput(
        fmt::format("{} is no switch or NIC; write a port as \"p0.leaf0->nic0\"", in_quotes(name)));
  return end;
}

bool is_link_end(const Element& end, fabric::Node node) {
  if (end.kind == Element::Kind::nic) node.plane = 0;
  return node == end.node;
}

std::vector<PortId> parse_ports(std::string_view name, const fabric::Topology& topology) {
  const auto ends = split_at_arrow(name);
  if (!ends) return ports_over(parse_element(name, topology), topology);
  const Element from = parse_link_end(ends->first, topology);
  const Element to = parse_link_end(ends->second, topology);
  std::vector<PortId> ports = ports_over(from, topology);
  std::erase_if(ports, [&](PortId port) {
    return !is_link_end(from, port.node) || !is_link_end(to, topology.peer(port).value_or(port).node);
  });
  if (!ports.empty()) return ports;
  throw BadInput(fmt::format("no link leads from {} to {}; links.csv lists those in use", to_string(from),
                             to_string(to)));
}

void add_watched_ports(const Setting& entry, const fabric::Topology& topology, std::vector<PortId>& ports) {
  const std::string name = entry.text();
  for (const PortId port : entry.blame([&] { return parse_ports(name, topology); })) {
    if (std::ranges::find(ports, port) == ports.end()) ports.push_back(port);
    if (ports.size() <= kMostWatched) continue;
    entry.fail(fmt::format(
        "with {} there are more than the limit of {} ports; name single ones, as in \"{}\"", in_quotes(name),
        kMostWatched, port_name(port.node, topology.peer(port).value_or(port).node)));
  }
}

// With those of removed tables, so that removing one does not break the watch.
std::vector<std::string> names_of_all_traffic(const Setting& top, const Scenario& scenario) {
  std::vector<std::string> names;
  for (const Setting& table : top.all("traffic")) {
    const auto name = table.find("name") ? table.find("name") : table.find("pattern");
    if (name && name->is_text()) names.push_back(name->text());
  }
  for (const Traffic& traffic : scenario.traffic) names.push_back(traffic.name);
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

FlowChoice read_flow_choice(const Setting& entry, const std::vector<std::string>& names,
                            const fabric::Topology& topology) {
  if (!entry.is_text()) return {entry.integer<uint32_t>(0, kMaxQps - 1), entry};
  const std::string text = entry.text();
  if (std::ranges::binary_search(names, text)) return {text, entry};
  if (const auto ends = split_at_arrow(text)) {
    const auto nic = [&](std::string_view name) {
      return entry.blame([&] { return fabric::parse_nic(name, topology); });
    };
    return {FlowChoice::Between{nic(ends->first), nic(ends->second)}, entry};
  }
  const std::string advice = suggest(text, std::vector<std::string_view>{names.begin(), names.end()});
  entry.fail(fmt::format(
      "no traffic is named {}; {}", in_quotes(text),
      advice.ends_with('?') ? advice : R"(write a traffic's name, "nic3->nic0", or a flow's number)"));
}

}  // namespace

std::string port_name(fabric::Node from, fabric::Node to) {
  return fmt::format("{}{}{}", to_string(from), kArrow, to_string(to));
}

Watch read_watch(const Setting& top, const Scenario& scenario) {
  const auto table = top.find("watch");
  if (!table) return {};
  table->allow_only({"ports", "flows", "interval"});
  for (const std::string_view key : {"ports", "flows"}) {
    if (table->all(key).size() > kMostWatched)
      table->get(key).fail(fmt::format("the list is longer than the limit of {}", kMostWatched));
  }
  const fabric::Topology& topology = scenario.fabric.topology;
  Watch watch{.interval_place = table->find("interval")};
  if (watch.interval_place) watch.interval = read_time(*watch.interval_place, 1ns);
  for (const Setting& entry : table->all("ports")) add_watched_ports(entry, topology, watch.ports);
  const std::vector<std::string> names = names_of_all_traffic(top, scenario);
  for (const Setting& entry : table->all("flows"))
    watch.flows.push_back(read_flow_choice(entry, names, topology));
  if (watch.empty())
    table->fail(R"(nothing is watched; add ports = ["p0.leaf0->nic0"] or flows = ["nic3->nic0"], say)");
  return watch;
}

}  // namespace mrc::scenario
