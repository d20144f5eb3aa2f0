#include "fabric/mapper/denylist.hpp"

#include <algorithm>

namespace mrc::mapper {

std::vector<Suspect> worth_denying(std::vector<Suspect> suspects) {
  constexpr double kTolerableLoss = 0.001;
  std::erase_if(suspects, [](const Suspect& suspect) {
    using enum fabric::Element::Kind;
    return suspect.where.kind == all || suspect.where.kind == nic || suspect.loss < kTolerableLoss;
  });
  return suspects;
}

Denylist::Denylist(const fabric::Topology& topology, std::span<const Suspect> denied) : topology_(topology) {
  for (const Suspect& suspect : denied) {
    for (const fabric::PortId link : links_of(topology, suspect.where)) {
      links_.push_back(topology.link_number(link));
      planes_ |= 1U << link.node.plane;
    }
  }
  std::sort(links_.begin(), links_.end());
}

bool Denylist::separates(fabric::Node one, fabric::Node other) const {
  if (one.tier > other.tier) std::swap(one, other);
  const fabric::PortRange ports = topology_.ports_between(one, other);
  for (uint32_t port = ports.first; port < ports.first + ports.count; ++port) {
    if (!std::binary_search(links_.begin(), links_.end(), topology_.link_number({one, port}))) return false;
  }
  return true;
}

bool Denylist::blocks(std::span<const fabric::Node> path) const {
  return std::adjacent_find(path.begin(), path.end(), [this](fabric::Node one, fabric::Node next) {
           return separates(one, next);
         }) != path.end();
}

}  // namespace mrc::mapper
