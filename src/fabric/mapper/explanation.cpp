#include "fabric/mapper/explanation.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <queue>
#include <utility>

namespace mrc::mapper {
namespace {

constexpr double kHealthySurvival = 1 - 1e-6;
constexpr double kDeadHazard = 20;
constexpr double kLeastHazard = 1e-7;
// Every part is as likely to fail as any other. An episode also pays for its free start, end and rate.
constexpr double kCostOfFreedom = 4;
// More than one loss can pay, which is -log(1 - kHealthySurvival). Otherwise each loss would get an episode
// of its own as it came, and leave nothing for the part that they have in common to explain.
constexpr double kLeastCost = 14;
// A transceiver seldom fails on all its lanes alike without failing altogether.
constexpr double kCostOfOptic = 1;
// Just enough to settle a tie in favour of the smaller part.
constexpr double kCostOfSize = 0.05;
constexpr int kMostPasses = 4;

// An episode's span is found at these, and its rate then refined.
constexpr std::array kTrialHazards{1e-5, 4e-5, 16e-5, 64e-5, 0.0025, 0.01, 0.04, 0.16, 0.64, 7.0};
using ByTrial = std::array<double, kTrialHazards.size()>;

// The chance of passing a part, by the number of crossings.
struct Passage {
  explicit Passage(double hazard) : once(std::exp(-hazard)), twice(once * once) {}
  double operator()(const Sighting& sighting) const { return sighting.crossings == 1 ? once : twice; }

  double once;
  double twice;
};

// How much likelier a loss becomes if it also had to pass a faulty part.
double loss_gain(double survival, double passage) {
  return std::log((1 - survival * passage) / (1 - survival));
}

uint32_t passes_during(std::span<const Sighting> sightings) {
  return sightings.empty() ? 0 : sightings.back().passes_after - sightings.front().passes_before;
}

// Neighbouring losses mostly have the same other explanations.
class TrialGains {
 public:
  const ByTrial& of(double survival, uint32_t crossings) {
    Known& known = known_[crossings - 1];
    if (known.survival == survival) return known.gains;
    known.survival = survival;
    for (size_t at = 0; at < kTrialHazards.size(); ++at)
      known.gains[at] = loss_gain(survival, std::exp(-kTrialHazards[at] * crossings));
    return known.gains;
  }

 private:
  struct Known {
    double survival = -1;
    ByTrial gains{};
  };
  std::array<Known, 2> known_;
};

}  // namespace

Explanation::Explanation(const Parts& parts, Evidence& evidence, std::span<const Episode> start)
    : parts_(parts),
      evidence_(evidence),
      sightings_(evidence.sightings()),
      cost_(std::max(std::log(1.0 * parts.count() * parts.topology().planes()) + kCostOfFreedom, kLeastCost)),
      state_{.survival = std::vector<double>(evidence.losses().size(), kHealthySurvival)} {
  for (const Episode& episode : start) add(episode);
}

Explanation::Sightings Explanation::sightings_of(Part part) const {
  const auto first = std::partition_point(sightings_.begin(), sightings_.end(),
                                          [&](const Sighting& each) { return each.part < part; });
  return {first, std::partition_point(first, sightings_.end(),
                                      [&](const Sighting& each) { return each.part == part; })};
}

Explanation::Sightings Explanation::sightings_in(const Episode& episode) const {
  const Sightings all = sightings_of(episode.part);
  const auto first = std::partition_point(all.begin(), all.end(),
                                          [&](const Sighting& each) { return each.round < episode.first; });
  return {first, std::partition_point(first, all.end(),
                                      [&](const Sighting& each) { return each.round <= episode.last; })};
}

double Explanation::cost(Part part) const {
  return cost_ + (parts_.is_optic(part) ? kCostOfOptic : 0) +
         kCostOfSize * std::bit_width(parts_.size(part) - 1);
}

double Explanation::gain(Sightings sightings, double hazard) const {
  const Passage passage{hazard};
  double sum = -hazard * passes_during(sightings);
  for (const Sighting& each : sightings) sum += loss_gain(state_.survival[each.loss], passage(each));
  return sum;
}

// Page's cumulative sum at each trial rate, over whole rounds: the span is where one rose the most.
Explanation::Sightings Explanation::likeliest_span(Sightings all) const {
  TrialGains gains;
  ByTrial sums{};
  std::array<size_t, kTrialHazards.size()> starts{};
  double best = 0;
  Sightings span;
  for (size_t first = 0, end = 0; first < all.size(); first = end) {
    const uint32_t between = first == 0 ? 0 : all[first].passes_before - all[first - 1].passes_after;
    const uint32_t during = all[first].passes_after - all[first].passes_before;
    for (size_t at = 0; at < sums.size(); ++at) {
      sums[at] = std::max(sums[at] - kTrialHazards[at] * between, 0.0);
      if (sums[at] == 0) starts[at] = first;
      sums[at] -= kTrialHazards[at] * during;
    }
    for (; end < all.size() && all[end].round == all[first].round; ++end) {
      const ByTrial& more = gains.of(state_.survival[all[end].loss], all[end].crossings);
      for (size_t at = 0; at < sums.size(); ++at) sums[at] += more[at];
    }
    for (size_t at = 0; at < sums.size(); ++at) {
      if (sums[at] <= best) continue;
      best = sums[at];
      span = all.subspan(starts[at], end - starts[at]);
    }
  }
  return span;
}

// Newton's method on logarithms, where the likelihood's two slopes are nearly straight.
double Explanation::likeliest_hazard(Sightings sightings) const {
  constexpr int kMostSteps = 12;
  const double passes = passes_during(sightings);
  if (passes == 0) return kDeadHazard;
  double hazard = std::log1p(static_cast<double>(sightings.size()) / passes);
  for (int step = 0; step < kMostSteps; ++step) {
    const Passage passage{hazard};
    double slope = 0;
    double bend = 0;
    for (const Sighting& each : sightings) {
      const double survival = state_.survival[each.loss] * passage(each);
      const double odds = each.crossings * survival / (1 - survival);
      slope += odds;
      bend += odds * each.crossings / (1 - survival);
    }
    if (bend == 0) return kLeastHazard;
    const double change = std::clamp(std::log(slope / passes) * slope / (bend * hazard), -1.0, 1.0);
    hazard = std::clamp(hazard * std::exp(change), kLeastHazard, kDeadHazard);
    if (std::abs(change) < 1e-3) break;
  }
  return hazard;
}

Explanation::Fit Explanation::fit(Part part) const {
  const Sightings all = sightings_of(part);
  // Most parts are out at once: not even certain loss would pay for them.
  double chance = 1;
  const double enough = std::exp(-cost(part));
  for (size_t at = 0; at < all.size() && chance > enough; ++at) chance *= 1 - state_.survival[all[at].loss];
  if (chance > enough) return {};

  const Sightings span = likeliest_span(all);
  if (span.empty()) return {};
  const double hazard = likeliest_hazard(span);
  return {{part, span.front().round, span.back().round, hazard}, gain(span, hazard) - cost(part)};
}

void Explanation::scale_survival(const Episode& episode, double sign) {
  const Passage passage{sign * episode.hazard};
  for (const Sighting& each : sightings_in(episode)) {
    double& survival = state_.survival[each.loss];
    survival = std::clamp(survival * passage(each), 1e-300, kHealthySurvival);
  }
}

void Explanation::add(const Episode& episode) {
  state_.score += gain(sightings_in(episode), episode.hazard) - cost(episode.part);
  scale_survival(episode, 1);
  state_.episodes.push_back(episode);
}

void Explanation::remove(size_t position) {
  const Episode episode = state_.episodes[position];
  state_.episodes.erase(state_.episodes.begin() + static_cast<ptrdiff_t>(position));
  scale_survival(episode, -1);
  state_.score -= gain(sightings_in(episode), episode.hazard) - cost(episode.part);
}

// Each episode in turn, given the others.
void Explanation::refit() {
  for (size_t left = state_.episodes.size(); left > 0; --left) {
    const Part part = state_.episodes.front().part;
    remove(0);
    if (const Fit again = fit(part); again.profit > 0) add(again.episode);
  }
}

// Greedily. An episode only lowers the profit of others, so an old figure is a bound on the new one.
bool Explanation::extend(std::span<const Part> candidates) {
  std::priority_queue<std::pair<double, Part>> queue;
  for (const Part part : candidates) {
    if (const double profit = fit(part).profit; profit > 0) queue.emplace(profit, part);
  }
  const bool any = !queue.empty();
  while (!queue.empty()) {
    const Part part = queue.top().second;
    queue.pop();
    const Fit found = fit(part);
    if (found.profit <= 0) continue;
    if (queue.empty() || found.profit >= queue.top().first) add(found.episode);
    queue.emplace(found.profit, part);
  }
  return any;
}

void Explanation::improve() {
  std::vector<Part> candidates;
  for (const Sighting& each : sightings_) {
    if (candidates.empty() || candidates.back() != each.part) candidates.push_back(each.part);
  }
  refit();
  for (int pass = 0; pass < kMostPasses && extend(candidates); ++pass) refit();
}

// Greed favours one large part over a few small ones, so the search is repeated with the large ones left out.
double Explanation::challenge(Part part) {
  std::vector<Part> rivals;
  for (const Sighting& each : sightings_of(part)) {
    parts_.for_each(evidence_.losses()[each.loss].loop, [&](Part other, uint32_t /*crossings*/) {
      if (other != part) rivals.push_back(other);
    });
  }
  std::sort(rivals.begin(), rivals.end());
  rivals.erase(std::unique(rivals.begin(), rivals.end()), rivals.end());

  State own = state_;
  for (size_t at = state_.episodes.size(); at-- > 0;) {
    if (state_.episodes[at].part == part) remove(at);
  }
  const State without = state_;
  refit();
  State best = state_;
  for (const uint32_t largest : {~0U, std::max(parts_.size(part) - 1, 1U), 1U}) {
    const auto too_large = [&](Part other) { return parts_.size(other) > largest; };
    if (std::erase_if(rivals, too_large) == 0 && largest != ~0U) continue;
    state_ = without;
    if (!extend(rivals)) break;
    refit();
    if (state_.score > best.score) best = state_;
  }
  const double lead = own.score - best.score;
  state_ = std::move(lead < 0 ? best : own);
  return lead;
}

Support Explanation::support(const Episode& episode) const {
  const Sightings own = sightings_in(episode);
  if (own.empty()) return {};
  Support support{.passes = passes_during(own),
                  .passes_since = evidence_.passes(episode.part) - own.back().passes_after};
  const Passage passage{episode.hazard};
  support.gain = -episode.hazard * support.passes;
  uint64_t counted_round = UINT64_MAX;
  for (const Sighting& each : own) {
    const double survival = state_.survival[each.loss];
    const double otherwise = std::min(survival / passage(each), kHealthySurvival);
    support.gain += loss_gain(otherwise, passage(each));
    const double blame = (1 - passage(each)) / (1 - survival);
    support.losses += blame;
    if (blame > 0.5 && std::exchange(counted_round, each.round) != each.round) ++support.rounds;
  }

  // One probe that passes a dead part does not yet show that it works.
  const double hazard = std::min(episode.hazard, 1.0);
  const Passage cautious{hazard};
  support.recovery = hazard * support.passes_since;
  for (const Sighting& each : sightings_in({episode.part, episode.last + 1, UINT64_MAX}))
    support.recovery -= loss_gain(state_.survival[each.loss], cautious(each));
  // The rate is only an estimate, and averaging over what it might be tempers a short history.
  const double losses = std::max(support.losses, 1.0);
  support.recovery = losses * std::log1p(std::max(support.recovery, 0.0) / losses);
  return support;
}

}  // namespace mrc::mapper
