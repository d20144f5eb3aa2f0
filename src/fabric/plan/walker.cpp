#include "fabric/plan/walker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabric/model/element.hpp"

namespace mrc::plan {

Walker::Walker(const fabric::Topology& topology, uint8_t plane, std::vector<fabric::SwitchTable> tables)
    : topology_(topology),
      plane_(plane),
      first_switch_(topology.switch_number({fabric::Tier::leaf, plane, 0})),
      nic_sent_(topology.nics()) {
  for (fabric::SwitchTable& table : tables) {
    const fabric::Node node = topology.switch_at(first_switch_ + static_cast<uint32_t>(switches_.size()));
    switches_.emplace_back(std::move(table));
    std::vector<Exit>& exits = exits_.emplace_back(topology.ports(node.tier));
    for (uint32_t port = 0; port < exits.size(); ++port) {
      if (const auto far = topology.peer({node, port})) exits[port].far = far->node;
    }
  }
}

bool Walker::was_used(fabric::PortId port) const {
  return port.node.tier == fabric::Tier::nic ? nic_sent_[port.node.index]
                                             : exits_[place_of(port.node)][port.number].used;
}

std::optional<std::string> Walker::walk(uint32_t from, const Ipv6Bytes& destination,
                                        std::optional<uint32_t> to) {
  goal_ = to;
  trail_.clear();
  if (counting_) nic_sent_[from] = true;
  return enter({fabric::Tier::leaf, plane_, topology_.leaf_of(from)}, destination);
}

std::optional<std::string> Walker::enter(fabric::Node node, Ipv6Bytes destination) {
  using Action = fabric::TableEntry::Action;
  if (node.tier == fabric::Tier::nic) {
    if (node.index == goal_) return std::nullopt;
    return failure("reaches " + to_string(node));
  }
  const bool is_loop = std::find(trail_.begin(), trail_.end(), node) != trail_.end();
  trail_.push_back(node);
  if (is_loop) return failure("loops");
  if (trail_.size() > topology_.longest_path()) return failure("takes a detour");

  const fabric::TableEntry* entry = nullptr;
  do {
    entry = at(node).look_up(destination.data());
    if (entry == nullptr || entry->action == Action::discard) {
      if (goal_) return failure("finds no route");
      trail_.pop_back();
      return std::nullopt;
    }
    if (entry->action != Action::forward && !wire::shift_usids(fabric::kUsidFormat, destination))
      return failure("runs out of uSIDs");
  } while (entry->action == Action::shift);

  std::optional<std::string> problem = leave(node, entry->ports, destination);
  trail_.pop_back();
  return problem;
}

std::optional<std::string> Walker::leave(fabric::Node node, fabric::PortRange ports,
                                         const Ipv6Bytes& destination) {
  std::vector<Exit>& exits = exits_[place_of(node)];
  for (uint32_t port = ports.first; port < ports.first + ports.count; ++port) {
    Exit& exit = exits[port];
    if (!exit.far) return failure(fmt::format("leaves by port {}, which is unwired", port));
    exit.used = exit.used || counting_;
    // The members of a bundle share what follows.
    if (port > ports.first && exit.far == exits[port - 1].far) continue;
    if (auto problem = enter(*exit.far, destination)) return problem;
  }
  return std::nullopt;
}

std::string Walker::failure(std::string_view cause) const {
  std::string text(cause);
  const char* separator = ": ";
  for (const fabric::Node node : trail_) {
    text += separator + to_string(node);
    separator = " > ";
  }
  return text;
}

}  // namespace mrc::plan
