#include "tools/ctl/drains.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabric/model/address_plan.hpp"

namespace mrc::ctl {
namespace {

using control::PathRule;
using fabric::Element;
using fabric::Node;
using fabric::Tier;

class RuleMaker {
 public:
  RuleMaker(const fabric::Topology& topology, uint32_t nic) : topology_(topology), nic_(nic) {}

  std::vector<PathRule> rules_for(const Element& element) && {
    if (element.kind == Element::Kind::plane) {
      add({.plane = element.node.plane});
    } else if (element.kind == Element::Kind::node) {
      add_node(element.node);
    } else {
      for (const fabric::PortId link : links_of(topology_, element)) add_link(link);
    }
    return std::move(rules_);
  }

 private:
  void add(const PathRule& rule) {
    if (std::find(rules_.begin(), rules_.end(), rule) == rules_.end()) rules_.push_back(rule);
  }

  void add_node(Node node) {
    if (node.tier > Tier::leaf) return add({.plane = node.plane, .hops = {node_usid(topology_, node)}});
    const bool is_nic = node.tier == Tier::nic;
    if (node.index == (is_nic ? nic_ : topology_.leaf_of(nic_))) return add({.plane = node.plane});
    const fabric::Prefix peers = is_nic ? fabric::Prefix{nic_address(topology_, node.index, 0).bytes, 128}
                                        : leaf_prefix(topology_, 0, node.index);
    add({.plane = node.plane, .peers = peers.address, .peers_length = peers.length});
  }

  // Our packets climb it at our end of the fabric, and come down it at a peer's.
  void add_link(fabric::PortId lower_end) {
    const Node lower = lower_end.node;
    if (lower.tier == Tier::nic) return add_node(lower);
    const wire::Usid below = node_usid(topology_, lower);
    const wire::Usid above = node_usid(topology_, topology_.peer(lower_end).value().node);
    add({.plane = lower.plane, .hops = {below, above}});
    add({.plane = lower.plane, .hops = {above, below}});
  }

  const fabric::Topology& topology_;
  uint32_t nic_;
  std::vector<PathRule> rules_;
};

}  // namespace

control::Drain plan_drain(const fabric::FabricConfig& fabric, const Element& element, const IpAddress& device,
                          control::Drain::Author author, std::string reason) {
  const fabric::Topology& topology = fabric.topology;
  const std::optional<Node> nic = fabric::nic_at(device);
  if (!nic || nic->index >= topology.nics() || nic_address(topology, nic->index, 0) != device)
    throw BadInput(fmt::format("no NIC of the fabric has the address {} on plane 0", to_string(device)));
  control::Drain drain{.name = to_string(element), .author = author, .reason = std::move(reason)};
  if (element.kind == Element::Kind::all || element.kind == Element::Kind::nic)
    throw BadInput(
        fmt::format("draining {} would leave no path; name a plane, a switch or a link", drain.name));

  drain.rules = RuleMaker(topology, nic->index).rules_for(element);
  const auto has_hops = [](const PathRule& rule) { return !rule.hops.empty(); };
  if (fabric.forwarding != fabric::Forwarding::srv6 &&
      std::any_of(drain.rules.begin(), drain.rules.end(), has_hops)) {
    throw BadInput(
        fmt::format("only under SRv6 does a NIC know which paths cross {}; drain a plane, a leaf or a "
                    "NIC's link instead",
                    drain.name));
  }
  return drain;
}

}  // namespace mrc::ctl
