#include "fabric/mapper/mapper.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/core/random.hpp"

namespace mrc::mapper {
namespace {

constexpr size_t kMostLiftedKept = 1000;

std::vector<uint32_t> or_every_nic(std::vector<uint32_t> agents, const fabric::Topology& topology) {
  if (!agents.empty()) return agents;
  agents.resize(topology.nics());
  std::iota(agents.begin(), agents.end(), 0);
  return agents;
}

// The element that this is one plane's share of, if any: its NIC, or the whole fabric.
std::optional<fabric::Element> across_planes(const fabric::Element& element) {
  using Kind = fabric::Element::Kind;
  if (element.kind == Kind::plane) return fabric::Element{Kind::all};
  if (element.kind != Kind::node || element.node.tier != fabric::Tier::nic) return std::nullopt;
  return fabric::Element{Kind::nic, {.index = element.node.index}};
}

void merge_planes(std::vector<Suspect>& suspects, uint32_t planes) {
  struct Whole {
    Suspect sum;
    uint32_t planes = 0;
  };
  const auto key = [](const fabric::Element& whole) { return std::pair{whole.kind, whole.node.index}; };
  std::map<std::pair<fabric::Element::Kind, uint32_t>, Whole> wholes;
  for (const Suspect& suspect : suspects) {
    const std::optional<fabric::Element> element = across_planes(suspect.where);
    if (!element) continue;
    Whole& whole = wholes[key(*element)];
    whole.sum = {*element, whole.sum.loss + suspect.loss, whole.sum.lost + suspect.lost,
                 whole.sum.evidence + suspect.evidence, std::max(whole.sum.named, suspect.named)};
    ++whole.planes;
  }
  std::erase_if(suspects, [&](const Suspect& suspect) {
    const std::optional<fabric::Element> element = across_planes(suspect.where);
    return element && wholes[key(*element)].planes == planes;
  });
  for (auto& [ignored, whole] : wholes) {
    whole.sum.loss /= planes;
    if (whole.planes == planes) suspects.push_back(whole.sum);
  }
}

}  // namespace

Mapper::Mapper(const fabric::Topology& topology, const Pace& pace, std::vector<uint32_t> agents)
    : topology_(topology),
      pace_(pace),
      agents_(or_every_nic(std::move(agents), topology)),
      loops_(topology),
      parts_(topology, agents_),
      heard_(size_t{topology.leaves()} * topology.planes()) {
  inquiries_.reserve(topology.planes());
  for (uint32_t plane = 0; plane < topology.planes(); ++plane) inquiries_.emplace_back(parts_, plane, pace);
}

void Mapper::plan(Round& round) {
  const uint64_t number = round.number = planned_++;
  // Sweeps take the turns in order, so that they alone cover every link.
  const bool surveys = number < pace_.survey;
  const uint64_t phase = surveys ? 0 : number % pace_.sweep;
  const uint64_t turn = surveys ? number : number / pace_.sweep + static_cast<uint32_t>(mix(phase));

  round.agents.clear();
  uint32_t leaf = ~0U;
  Planes planes = 0;
  for (size_t at = 0; at < agents_.size(); ++at) {
    if (const uint32_t own = topology_.leaf_of(agents_[at]); std::exchange(leaf, own) != own) {
      planes = 0;
      for (uint32_t plane = 0; plane < topology_.planes(); ++plane) {
        if (phase == 0 || inquiries_[plane].follows_up(leaf, number)) planes |= 1U << plane;
      }
    }
    if (planes == 0) continue;
    round.agents.resize(agents_.size());
    round.agents[at] = {loops_.of(agents_[at], turn), planes};
  }
}

bool Mapper::judge(const Round& round, Time now) {
  totals_.rounds = round.number + 1;
  // A queue on the way down to a leaf is shared by all its NICs. What came back there is set aside with
  // what did not, or congestion would clear a faulty part.
  std::vector<Planes> congested(topology_.leaves());
  for (size_t at = 0; at < round.agents.size(); ++at) {
    if (round.agents[at].congested != 0)
      congested[topology_.leaf_of(agents_[at])] |= round.agents[at].congested;
  }
  counted_.assign(round.agents.size(), 0);
  Planes with_losses = 0;
  uint32_t last_leaf = ~0U;
  for (size_t at = 0; at < round.agents.size(); ++at) {
    const Round::Agent& agent = round.agents[at];
    if (agent.probed == 0) continue;
    const uint32_t leaf = topology_.leaf_of(agents_[at]);
    counted_[at] = agent.probed & ~congested[leaf];
    if (std::exchange(last_leaf, leaf) != leaf) {
      for (Planes left = counted_[at]; left != 0; left &= left - 1)
        ++heard_[size_t{leaf} * topology_.planes() + std::countr_zero(left)];
    }
    const Planes lost = counted_[at] & ~agent.returned;
    with_losses |= lost;
    totals_.probes += std::popcount(agent.probed);
    totals_.lost += std::popcount(lost);
    totals_.set_aside += std::popcount(agent.probed ^ counted_[at]);
  }

  bool changed = false;
  for (uint32_t plane = 0; plane < topology_.planes(); ++plane) {
    Inquiry& inquiry = inquiries_[plane];
    if ((with_losses >> plane & 1) == 0 && !inquiry.is_open()) continue;
    returned_.clear();
    lost_.clear();
    for (size_t at = 0; at < round.agents.size(); ++at) {
      if ((counted_[at] >> plane & 1) == 0) continue;
      ((round.agents[at].returned >> plane & 1) != 0 ? returned_ : lost_).push_back(round.agents[at].loop);
    }
    if (returned_.empty() && lost_.empty()) continue;
    inquiry.record(round.number, returned_, lost_);
    if (inquiry.is_due(round.number)) changed |= weigh(inquiry, now);
  }
  return changed;
}

bool Mapper::weigh(Inquiry& inquiry, Time now) {
  const bool changed = inquiry.weigh(totals_.rounds - 1, now, lifted_);
  if (lifted_.size() > kMostLiftedKept) lifted_.erase(lifted_.begin(), lifted_.end() - kMostLiftedKept);
  return changed;
}

void Mapper::conclude(Time now) {
  for (Inquiry& inquiry : inquiries_) {
    if (inquiry.is_open()) weigh(inquiry, now);
  }
}

Totals Mapper::totals() const {
  Totals totals = totals_;
  for (const Inquiry& inquiry : inquiries_) totals.unplaced += inquiry.unplaced().size();
  return totals;
}

Hearing Mapper::least_heard(uint32_t plane) const {
  Hearing least{.rounds = UINT64_MAX};
  for (const uint32_t nic : agents_) {
    const uint32_t leaf = topology_.leaf_of(nic);
    const uint64_t rounds = heard_[size_t{leaf} * topology_.planes() + plane];
    if (rounds < least.rounds) least = {{fabric::Tier::leaf, static_cast<uint8_t>(plane), leaf}, rounds};
  }
  return least;
}

Hearing Mapper::least_heard() const {
  Hearing least = least_heard(0);
  for (uint32_t plane = 1; plane < topology_.planes(); ++plane) {
    if (const Hearing other = least_heard(plane); other.rounds < least.rounds) least = other;
  }
  return least;
}

bool Mapper::vouches_for(const fabric::Element& element) const {
  const uint32_t plane = element.node.plane;
  if (least_heard(plane).rounds < std::max(Pace{}.survey, rounds_to_name_the_dead())) return false;
  std::set<uint32_t> links;
  for (fabric::PortId lower : links_of(topology_, element)) {
    lower.node.plane = 0;
    const auto link = static_cast<uint32_t>(topology_.link_number(lower));
    if (parts_.covers(link)) links.insert(link);
  }
  for (const Loop& loop : inquiries_[plane].unplaced()) {
    for (const uint32_t link : std::span{loop.links}.first(loop.length)) {
      if (links.contains(link)) return false;
    }
  }
  return !links.empty();
}

std::vector<fabric::Element> Mapper::doubts() const {
  std::vector<fabric::Element> all;
  for (const Inquiry& inquiry : inquiries_)
    all.insert(all.end(), inquiry.doubts().begin(), inquiry.doubts().end());
  return all;
}

std::vector<Suspect> Mapper::suspects() const {
  std::vector<Suspect> all;
  for (const Inquiry& inquiry : inquiries_) inquiry.add_suspects(all);
  if (topology_.planes() > 1) merge_planes(all, topology_.planes());
  std::stable_sort(all.begin(), all.end(),
                   [](const Suspect& a, const Suspect& b) { return a.evidence > b.evidence; });
  return all;
}

}  // namespace mrc::mapper
