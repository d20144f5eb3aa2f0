#include "fabric/model/topology.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "base/core/check.hpp"
#include "fabric/model/element.hpp"
#include "softmrc/error.hpp"

namespace mrc::fabric {
namespace {

constexpr uint32_t ceil_div(uint32_t total, uint32_t each) { return (total - 1) / each + 1; }

// Most limits are the widths of the address plan's fields.
uint32_t within(uint64_t count, uint32_t most, std::string_view what, std::string_view advice = {}) {
  if (count == 0 || count > most) {
    throw BadInput(fmt::format("{} {}, but 1 to {} are possible{}{}", count, what, most,
                               advice.empty() ? "" : "; ", advice));
  }
  return static_cast<uint32_t>(count);
}

uint32_t bundles_in(uint32_t links, uint32_t bundle, std::string_view key) {
  if (links % bundle != 0) {
    throw BadInput(fmt::format("{} is {}, which does not make whole bundles of {}; set it to {}", key, links,
                               bundle, ceil_div(links, bundle) * bundle));
  }
  return links / bundle;
}

}  // namespace

// Switches of 2k ports connect 2 x k^tiers NICs.
uint32_t default_nics_per_leaf(const Shape& shape) {
  uint64_t half = 1;
  while (2 * half * half * (shape.tiers == 3 ? half : 1) < shape.nics) half *= 2;
  return static_cast<uint32_t>(half);
}

Topology::Topology(const Shape& shape)
    : nics_(within(shape.nics, 1 << 20, "NICs")),
      tiers_(shape.tiers),
      planes_(within(shape.planes.value_or(tiers_ == 3 ? 1 : 8), kMaxPlanes, "planes")),
      bundle_(within(shape.bundle, kMaxBundle, "links in a bundle")),
      core_bundle_(within(shape.core_bundle.value_or(bundle_), kMaxBundle, "links in a bundle")),
      nics_per_leaf_(within(shape.nics_per_leaf.value_or(default_nics_per_leaf(shape)),
                            tiers_ == 3 ? 256 : 1024, "NICs on a leaf")),
      links_per_optic_(within(shape.links_per_optic.value_or(planes_), 64, "links in an optic")),
      leaves_(ceil_div(nics_, nics_per_leaf_)),
      leaves_per_pod_(leaves_) {
  if (tiers_ != 2 && tiers_ != 3) throw BadInput(fmt::format("{} tiers, but 2 or 3 are possible", tiers_));
  if (tiers_ == 3 && planes_ > 1)
    throw BadInput("three tiers have a single plane; set planes = 1 or tiers = 2");
  if (tiers_ == 2 && (shape.leaves_per_pod || shape.spine_uplinks || shape.core_bundle))
    throw BadInput("leaves_per_pod, spine_uplinks and core_bundle need tiers = 3");
  within(leaves_, tiers_ == 3 ? 16384 : 1024, "leaves in a plane", "raise nics_per_leaf");
  if (leaves_ == 1) return;

  const uint32_t leaf_uplinks = within(shape.uplinks.value_or(nics_per_leaf_), 1024, "uplinks from a leaf");
  spines_per_pod_ = bundles_in(leaf_uplinks, bundle_, "uplinks");
  if (tiers_ == 2) return;

  within(spines_per_pod_, 128, "spines in a pod", "lower uplinks or raise bundle");
  leaves_per_pod_ =
      within(shape.leaves_per_pod.value_or(ceil_div(nics_per_leaf_, bundle_)), 1024, "leaves in a pod");
  pods_ = within(ceil_div(leaves_, leaves_per_pod_), 128, "pods", "raise leaves_per_pod or nics_per_leaf");
  if (pods_ == 1) return;

  const uint32_t spine_uplinks = within(shape.spine_uplinks.value_or(downlinks(Tier::spine)), 256,
                                        "uplinks from a spine", "set spine_uplinks");
  cores_per_spine_ = bundles_in(spine_uplinks, core_bundle_, "spine_uplinks");
  within(cores(), 16384, "cores", "lower spine_uplinks or raise core_bundle");
}

uint32_t Topology::count(Tier tier) const {
  switch (tier) {
    case Tier::nic: return nics_;
    case Tier::leaf: return leaves_;
    case Tier::spine: return spines();
    case Tier::core: break;
  }
  return cores();
}

uint32_t Topology::downlinks(Tier tier) const {
  switch (tier) {
    case Tier::nic: return 0;
    case Tier::leaf: return nics_per_leaf_;
    case Tier::spine: return leaves_per_pod_ * bundle_;
    case Tier::core: break;
  }
  return pods_ * core_bundle_;
}

uint32_t Topology::uplinks(Tier tier) const {
  switch (tier) {
    case Tier::nic: return 1;
    case Tier::leaf: return spines_per_pod_ * bundle_;
    case Tier::spine: return cores_per_spine_ * core_bundle_;
    case Tier::core: break;
  }
  return 0;
}

std::optional<PortId> Topology::peer(PortId port) const {
  const auto [tier, plane, index] = port.node;
  if (index >= count(tier) || port.number >= ports(tier)) return std::nullopt;
  const auto end = [&](Tier far_tier, uint32_t far_index, uint32_t number) -> std::optional<PortId> {
    if (far_index >= count(far_tier)) return std::nullopt;
    return PortId{{far_tier, port.node.plane, far_index}, number};
  };
  if (tier == Tier::nic) return end(Tier::leaf, leaf_of(index), downlink_of(index));
  if (is_last_hop(port)) return end(Tier::nic, index * nics_per_leaf_ + port.number, 0);

  const bool upward = port.number >= downlinks(tier);
  const uint32_t offset = upward ? port.number - downlinks(tier) : port.number;
  const uint32_t width = bundle_above(upward ? tier : below(tier));
  const uint32_t neighbour = offset / width;
  const auto member_of = [&](uint32_t far_bundle) { return far_bundle * width + offset % width; };
  if (tier == Tier::leaf)
    return end(Tier::spine, pod_of_leaf(index) * spines_per_pod_ + neighbour,
               member_of(index % leaves_per_pod_));
  if (tier == Tier::core) {
    return end(Tier::spine, neighbour * spines_per_pod_ + index / cores_per_spine_,
               downlinks(Tier::spine) + member_of(index % cores_per_spine_));
  }
  const uint32_t pod = index / spines_per_pod_;
  const uint32_t place = index % spines_per_pod_;
  if (upward) return end(Tier::core, place * cores_per_spine_ + neighbour, member_of(pod));
  return end(Tier::leaf, pod * leaves_per_pod_ + neighbour, nics_per_leaf_ + member_of(place));
}

PortRange Topology::ports_between(Node from, Node to) const {
  if (to.index >= count(to.tier) || from.index >= count(from.tier)) return {};
  // The only ports that could lead there.
  PortRange ports{0, 1};
  if (to.tier == Tier::nic) {
    ports.first = downlink_of(to.index);
  } else if (from.tier != Tier::nic) {
    uint32_t neighbour = to.index % leaves_per_pod_;
    if (to.tier == Tier::core) neighbour = to.index % cores_per_spine_;
    if (to.tier == Tier::spine)
      neighbour = from.tier == Tier::leaf ? to.index % spines_per_pod_ : to.index / spines_per_pod_;
    const uint32_t width = bundle_above(std::min(from.tier, to.tier));
    ports = {(to.tier > from.tier ? downlinks(from.tier) : 0) + neighbour * width, width};
  }
  const auto far = peer({from, ports.first});
  return far && far->node == to ? ports : PortRange{};
}

PortRange Topology::ports_toward(Node from, uint32_t nic) const {
  const uint32_t leaf = leaf_of(nic);
  if (from.tier == Tier::leaf && from.index == leaf) return {downlink_of(nic), 1};
  if (from.tier == Tier::spine && from.index / spines_per_pod_ == pod_of_leaf(leaf))
    return {leaf % leaves_per_pod_ * bundle_, bundle_};
  if (from.tier == Tier::core) return {pod_of_leaf(leaf) * core_bundle_, core_bundle_};
  return {downlinks(from.tier), uplinks(from.tier)};
}

uint32_t Topology::switch_number(Node node) const {
  uint32_t number = node.plane * (switch_count() / planes_) + node.index;
  for (Tier tier = Tier::leaf; tier < node.tier; tier = above(tier)) number += count(tier);
  return number;
}

Node Topology::switch_at(uint32_t number) const {
  MRC_CHECK(number < switch_count());
  const uint32_t per_plane = switch_count() / planes_;
  Node node{Tier::leaf, static_cast<uint8_t>(number / per_plane), number % per_plane};
  for (; node.index >= count(node.tier); node.tier = above(node.tier)) node.index -= count(node.tier);
  return node;
}

uint64_t Topology::links_per_plane() const {
  return nics_ + uint64_t{leaves_} * uplinks(Tier::leaf) + uint64_t{spines()} * uplinks(Tier::spine);
}

uint64_t Topology::link_number(PortId either_end) const {
  const bool is_lower = either_end.number >= downlinks(either_end.node.tier);
  const auto lower = is_lower ? either_end : peer(either_end);
  MRC_CHECK(lower);
  const auto [node, port] = *lower;
  uint64_t number = node.plane * links_per_plane() + uint64_t{node.index} * uplinks(node.tier);
  for (Tier tier = Tier::nic; tier < node.tier; tier = above(tier))
    number += uint64_t{count(tier)} * uplinks(tier);
  return number + port - downlinks(node.tier);
}

PortId Topology::link_at(uint64_t number) const {
  MRC_CHECK(number < link_count());
  const auto plane = static_cast<uint8_t>(number / links_per_plane());
  auto rest = static_cast<uint32_t>(number % links_per_plane());
  Tier tier = Tier::nic;
  for (; rest >= count(tier) * uplinks(tier); tier = above(tier)) rest -= count(tier) * uplinks(tier);
  return {{tier, plane, rest / uplinks(tier)}, downlinks(tier) + rest % uplinks(tier)};
}

uint32_t Topology::path_count(uint32_t from, uint32_t to) const {
  if (leaf_of(from) == leaf_of(to)) return 1;
  return pod_of_leaf(leaf_of(from)) == pod_of_leaf(leaf_of(to)) ? spines_per_pod_ : cores();
}

std::vector<Node> Topology::path(uint32_t from, uint32_t to, uint32_t plane, uint32_t choice) const {
  MRC_CHECK(from < nics_ && to < nics_ && plane < planes_ && choice < path_count(from, to));
  std::vector<Node> nodes;
  const auto visit = [&](Tier tier, uint32_t index) {
    nodes.push_back({tier, static_cast<uint8_t>(plane), index});
  };
  visit(Tier::nic, from);
  visit(Tier::leaf, leaf_of(from));
  if (leaf_of(from) != leaf_of(to)) {
    const uint32_t from_pod = pod_of_leaf(leaf_of(from));
    const uint32_t to_pod = pod_of_leaf(leaf_of(to));
    const uint32_t place = from_pod == to_pod ? choice : choice / cores_per_spine_;
    visit(Tier::spine, from_pod * spines_per_pod_ + place);
    if (from_pod != to_pod) {
      visit(Tier::core, choice);
      visit(Tier::spine, to_pod * spines_per_pod_ + place);
    }
    visit(Tier::leaf, leaf_of(to));
  }
  visit(Tier::nic, to);
  return nodes;
}

std::vector<Node> Topology::loop(uint32_t nic, Node through) const {
  MRC_CHECK(nic < nics_ && through.tier != Tier::nic && through.index < count(through.tier));
  std::vector<Node> nodes{{Tier::nic, through.plane, nic}};
  if (through.tier > Tier::leaf) nodes.push_back({Tier::leaf, through.plane, leaf_of(nic)});
  if (through.tier > Tier::spine) {
    const uint32_t spine = pod_of_leaf(leaf_of(nic)) * spines_per_pod_ + through.index / cores_per_spine_;
    nodes.push_back({Tier::spine, through.plane, spine});
  }
  if (ports_between(nodes.back(), through).count == 0)
    throw BadInput(fmt::format("{} is not above nic{}", to_string(through), nic));
  const std::vector<Node> way_up = nodes;
  nodes.push_back(through);
  nodes.insert(nodes.end(), way_up.rbegin(), way_up.rend());
  return nodes;
}

}  // namespace mrc::fabric
