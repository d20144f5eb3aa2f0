#include "sim/study/one_plane.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/core/units.hpp"
#include "base/text/enabled_tables.hpp"

namespace mrc::study {
namespace {

using fabric::Element;
using fabric::Fault;
using fabric::FaultKind;

// A transceiver keeps its capacity, and so has fewer ports.
uint32_t merged_links_per_optic(const fabric::Topology& topology) {
  return std::max(topology.links_per_optic() / topology.planes(), 1U);
}

Element on_one_plane(Element element, const fabric::Topology& topology) {
  element.node.plane = 0;
  if (element.kind == Element::Kind::optic) {
    element.part = element.node.tier == fabric::Tier::nic
                       ? 0
                       : element.part * topology.links_per_optic() / merged_links_per_optic(topology);
  }
  return element;
}

std::string exact_percent(double share) {
  std::string digits = fmt::format("{:.12f}", share * 100);
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return digits + '%';
}

std::string as_toml(const Fault& fault) {
  std::string text =
      fmt::format("{{where = '{}', kind = '{}'", to_string(fault.where), to_string(fault.kind));
  const auto add_time = [&text](std::string_view key, Duration time) {
    text += fmt::format(", {} = '{}ns'", key, time.count());
  };
  if (fault.at > Time{}) add_time("at", fault.at);
  if (fault.until != kNever) add_time("until", fault.until);
  if (fault.period) add_time("period", *fault.period);
  if (fault.down_for) add_time("down_for", *fault.down_for);
  if (fault.kind == FaultKind::loss) text += fmt::format(", loss = '{}'", exact_percent(fault.loss));
  if (fault.kind == FaultKind::slow) text += fmt::format(", speed = '{}'", exact_percent(fault.speed));
  return text + '}';
}

// The same fault on several planes must become one, since overlapping faults multiply.
void move_faults(std::span<const Fault> faults, const fabric::Topology& topology, Conversion& conversion) {
  std::set<std::pair<std::string, uint8_t>> seen;  // with the plane that each came from
  std::string list;
  std::string example;
  bool has_whole_plane = false;
  for (const Fault& fault : faults) {
    Fault moved = fault;
    moved.where = on_one_plane(fault.where, topology);
    const std::string text = as_toml(moved);
    const auto twin = seen.lower_bound({text, 0});
    if (twin != seen.end() && twin->first == text && twin->second != fault.where.node.plane) continue;
    seen.emplace(text, fault.where.node.plane);
    list += text + ", ";
    has_whole_plane = has_whole_plane || fault.where.kind == Element::Kind::plane;
    if (example.empty() && moved.where != fault.where)
      example = fmt::format(" ({} becomes {})", to_string(fault.where), to_string(moved.where));
  }
  conversion.overrides.push_back(fmt::format("fault=[{}]", list));
  conversion.notes.push_back(
      fmt::format("The faults are moved to that plane{}, where a link or a switch carries {} times as much.",
                  example, topology.planes()));
  if (has_whole_plane)
    conversion.notes.emplace_back("A fault on a whole plane strikes all of RoCE's fabric.");
}

// A member of a bundle is named by its link, since its ends would stand for the whole bundle.
std::string watched_on_one_plane(std::span<const fabric::PortId> ports, const fabric::Topology& topology) {
  std::string list;
  for (fabric::PortId port : ports) {
    port.node.plane = 0;
    const Element link = link_element(topology, port);
    const fabric::Node far = topology.peer(port).value_or(port).node;
    list += fmt::format(
        "'{}', ", link.kind == Element::Kind::member ? to_string(link) : scenario::port_name(port.node, far));
  }
  return fmt::format("watch.ports=[{}]", list);
}

}  // namespace

Conversion to_one_plane(const scenario::Loaded& loaded) {
  const fabric::FabricConfig& config = loaded.scenario.fabric;
  const uint32_t planes = config.topology.planes();
  if (planes == 1) return {};
  const double nic_rate = port_settings(config).rate * planes;
  Conversion conversion{
      .overrides = {"fabric.planes=1", fmt::format("fabric.link_rate={}Gb/s", nic_rate / 1e9),
                    fmt::format("fabric.links_per_optic={}", merged_links_per_optic(config.topology))},
      .notes = {fmt::format("RoCE has one plane of {} in place of {} of {}; --same-fabric keeps the planes.",
                            format_rate(nic_rate), planes, format_rate(nic_rate / planes))}};
  if (config.uplink_rate)
    conversion.overrides.push_back(
        fmt::format("fabric.uplink_rate={}Gb/s", *config.uplink_rate * planes / 1e9));
  for (const auto& [key, size] :
       {std::pair{"buffer", config.buffer}, {"ecn_min", config.ecn_min}, {"ecn_max", config.ecn_max}}) {
    if (size)
      conversion.overrides.push_back(fmt::format(
          "fabric.{}={}", key, std::min<uint64_t>(uint64_t{*size} * planes, fabric::kLargestBuffer)));
  }
  // Those of a .cm file follow the scenario's own, and are on plane 0 already.
  const size_t own_faults =
      enabled_tables(Setting::parse(loaded.resolved.front().content, ""), "fault").size();
  if (own_faults > 0) move_faults(std::span{config.faults}.first(own_faults), config.topology, conversion);
  if (!loaded.scenario.watch.ports.empty()) {
    conversion.overrides.push_back(watched_on_one_plane(loaded.scenario.watch.ports, config.topology));
    conversion.notes.emplace_back("The watched ports are moved to that plane.");
  }
  if (loaded.scenario.flaps)
    conversion.notes.emplace_back("Links flap as often over that plane as over all of MRC's together.");
  return conversion;
}

}  // namespace mrc::study
