#include "fabric/mapper/parts.hpp"

#include <algorithm>
#include <utility>

namespace mrc::mapper {
namespace {

// Calls visit with each run of items that have the same key.
template <class Item, class Key, class Visit>
void for_each_run(std::span<const Item> items, Key key, Visit visit) {
  while (!items.empty()) {
    size_t length = 1;
    while (length < items.size() && key(items[length]) == key(items.front())) ++length;
    visit(items.first(length));
    items = items.subspan(length);
  }
}

}  // namespace

Parts::Parts(const fabric::Topology& topology, std::span<const uint32_t> agents)
    : topology_(topology), over_(topology.link_count() / topology.planes()) {
  using fabric::Tier;
  // By tier, the nodes that probes reach from below.
  std::array<std::vector<bool>, 4> reached;
  for (const Tier tier : {Tier::nic, Tier::leaf, Tier::spine, Tier::core})
    reached[static_cast<size_t>(tier)].resize(topology.count(tier));
  for (const uint32_t nic : agents) reached[0][nic] = true;

  std::vector<Reached> ports;
  for (uint32_t number = 0; number < topology.switch_count() / topology.planes(); ++number) {
    const fabric::Node node = topology.switch_at(number);
    ports.clear();
    for (uint32_t port = 0; port < topology.ports(node.tier); ++port) {
      const std::optional<fabric::PortId> far = topology.peer({node, port});
      if (!far) continue;
      const bool upward = far->node.tier > node.tier;
      if (upward ? ports.empty() : !reached[static_cast<size_t>(far->node.tier)][far->node.index]) continue;
      ports.push_back({port, static_cast<uint32_t>(topology.link_number({node, port})), far->node});
      if (!std::exchange(over_[ports.back().link].is_covered, true)) ++links_covered_;
    }
    reached[static_cast<size_t>(node.tier)][node.index] = !ports.empty();
    if (!ports.empty()) add_groups_of(node, ports);
  }
  if (std::count(reached[1].begin(), reached[1].end(), true) > 1)
    plane_ = add({fabric::Element::Kind::plane}, links());
}

Part Parts::add(const fabric::Element& element, size_t link_count) {
  groups_.push_back({element, static_cast<uint32_t>(link_count)});
  return count() - 1;
}

void Parts::add_groups_of(fabric::Node node, std::span<const Reached> ports) {
  using Kind = fabric::Element::Kind;
  using Run = std::span<const Reached>;
  const auto leads_down = [&](const Reached& each) { return each.neighbour.tier < node.tier; };
  const auto has_one_neighbour = [](Run run) { return run.front().neighbour == run.back().neighbour; };
  const Run downlinks = ports.first(std::count_if(ports.begin(), ports.end(), leads_down));

  if (!has_one_neighbour(downlinks)) {
    const Part part = add({Kind::node, node}, ports.size());
    for (const Reached& each : downlinks) over_[each.link].upper_switch = part;
  }
  const auto neighbour = [](const Reached& each) { return each.neighbour; };
  for_each_run(downlinks, neighbour, [&](Run run) {
    if (run.size() == 1) return;
    const Part part = add({Kind::bundle, run.front().neighbour, node.index}, run.size());
    for (const Reached& each : run) over_[each.link].bundle = part;
  });
  const auto optic = [&](const Reached& each) { return each.port / topology_.links_per_optic(); };
  for_each_run(ports, optic, [&](Run run) {
    if (has_one_neighbour(run) || (run.data() == ports.data() && run.size() >= downlinks.size())) return;
    const Part part = add({.kind = Kind::optic, .node = node, .part = optic(run.front())}, run.size());
    for (const Reached& each : run)
      (leads_down(each) ? over_[each.link].upper_optic : over_[each.link].lower_optic) = part;
  });
}

fabric::Element Parts::element(Part part, uint32_t plane) const {
  fabric::Element found =
      part < links() ? link_element(topology_, topology_.link_at(part)) : groups_[part - links()].element;
  found.node.plane = static_cast<uint8_t>(plane);
  return found;
}

}  // namespace mrc::mapper
