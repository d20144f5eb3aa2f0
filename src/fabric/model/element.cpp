#include "fabric/model/element.hpp"

#include <algorithm>

#include "base/core/check.hpp"

namespace mrc::fabric {
namespace {

using Kind = Element::Kind;

struct Ends {
  PortId lower;
  PortId upper;
};

Ends ends_of(const Topology& topology, PortId port) {
  const auto far = topology.peer(port);
  MRC_CHECK(far);
  return far->node.tier > port.node.tier ? Ends{port, *far} : Ends{*far, port};
}

// A NIC's ports are its planes.
Element optic_of(const Topology& topology, PortId port) {
  const uint32_t lanes = topology.links_per_optic();
  if (port.node.tier != Tier::nic)
    return {.kind = Kind::optic, .node = port.node, .part = port.number / lanes};
  return {.kind = Kind::optic, .node = {Tier::nic, 0, port.node.index}, .part = port.node.plane / lanes};
}

std::vector<PortId> links_at(const Topology& topology, Node node, PortRange ports) {
  std::vector<PortId> links;
  for (uint32_t number = ports.first; number < ports.first + ports.count; ++number) {
    if (topology.peer({node, number})) links.push_back(ends_of(topology, {node, number}).lower);
  }
  return links;
}

std::vector<PortId> links_of_nic(const Topology& topology, uint32_t nic, PortRange planes) {
  std::vector<PortId> links;
  for (uint32_t plane = planes.first; plane < std::min(planes.first + planes.count, topology.planes());
       ++plane)
    links.push_back({{Tier::nic, static_cast<uint8_t>(plane), nic}, 0});
  return links;
}

std::vector<PortId> numbered_links(const Topology& topology, uint64_t first, uint64_t count) {
  std::vector<PortId> links(count);
  for (PortId& link : links) link = topology.link_at(first++);
  return links;
}

}  // namespace

Element link_element(const Topology& topology, PortId port) {
  const auto [lower, upper] = ends_of(topology, port);
  if (lower.node.tier == Tier::nic) return {Kind::node, lower.node};
  const uint32_t width = topology.bundle_above(lower.node.tier);
  if (width == 1) return {Kind::bundle, lower.node, upper.node.index};
  return {Kind::member, lower.node, upper.node.index, upper.number % width};
}

std::vector<PortId> links_of(const Topology& topology, const Element& element) {
  const Node node = element.node;
  const uint64_t per_plane = topology.link_count() / topology.planes();
  switch (element.kind) {
    case Kind::all: return numbered_links(topology, 0, topology.link_count());
    case Kind::plane: return numbered_links(topology, node.plane * per_plane, per_plane);
    case Kind::nic: return links_of_nic(topology, node.index, {0, topology.planes()});
    case Kind::node: return links_at(topology, node, {0, topology.ports(node.tier)});
    case Kind::optic: {
      const PortRange lanes{element.part * topology.links_per_optic(), topology.links_per_optic()};
      return node.tier == Tier::nic ? links_of_nic(topology, node.index, lanes)
                                    : links_at(topology, node, lanes);
    }
    case Kind::bundle:
    case Kind::member: break;
  }
  const PortRange bundle = topology.ports_between(node, {above(node.tier), node.plane, element.upper});
  return links_at(topology, node,
                  element.kind == Kind::member ? PortRange{bundle.first + element.part, 1} : bundle);
}

std::vector<Tier> lower_tiers_of(const Topology& topology, const Element& element) {
  const bool is_whole = element.kind <= Kind::plane;
  const std::vector<PortId> links = is_whole ? std::vector<PortId>{} : links_of(topology, element);
  std::vector<Tier> tiers;
  for (const Tier tier : {Tier::nic, Tier::leaf, Tier::spine}) {
    const auto starts_there = [tier](PortId link) { return link.node.tier == tier; };
    if (is_whole ? topology.count(above(tier)) > 0 : std::any_of(links.begin(), links.end(), starts_there))
      tiers.push_back(tier);
  }
  return tiers;
}

std::vector<Element> elements_over(const Topology& topology, PortId port) {
  const auto [lower, upper] = ends_of(topology, port);
  std::vector<Element> elements{{Kind::all},
                                {Kind::plane, {.plane = lower.node.plane}},
                                {Kind::node, lower.node},
                                {Kind::node, upper.node},
                                optic_of(topology, lower),
                                optic_of(topology, upper)};
  if (lower.node.tier == Tier::nic) {
    elements.push_back({Kind::nic, {.index = lower.node.index}});
  } else {
    elements.push_back({Kind::bundle, lower.node, upper.node.index});
    if (topology.bundle_above(lower.node.tier) > 1) elements.push_back(link_element(topology, port));
  }
  return elements;
}

bool contains(const Topology& topology, const Element& outer, const Element& inner) {
  if (outer == inner || outer.kind == Kind::all) return true;
  // Millions of links may be in a plane, and no smaller element of a fabric with spines holds them all.
  if (inner.kind <= Kind::plane && outer.kind > Kind::plane && topology.spines() > 0) return false;
  if (inner.kind <= Kind::plane && outer.kind == Kind::plane) return topology.planes() == 1;
  const std::vector<PortId> links = links_of(topology, inner);
  return std::all_of(links.begin(), links.end(), [&](PortId link) {
    const std::vector<Element> elements = elements_over(topology, link);
    return std::find(elements.begin(), elements.end(), outer) != elements.end();
  });
}

}  // namespace mrc::fabric
