#include "fabric/mapper/inquiry.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <utility>

namespace mrc::mapper {
namespace {

// Odds, as logarithms: over the best explanation without a part, to name it; and for its repair.
constexpr double kConvincing = 3 * std::numbers::ln10;
constexpr double kClearing = 4 * std::numbers::ln10;

// Rounds with a part's own losses. Among the many links of a lossy switch, one soon loses two in a row.
constexpr uint32_t kLeastRounds = 3;
// A few faults that begin together look like a lossy plane at first, and denying one costs most.
constexpr uint32_t kLeastRoundsOfPlane = 16;
// One fault can hide all that would tell two other parts apart. After this many, the likelier is named.
constexpr uint32_t kRoundsOfDoubt = 24;

constexpr uint64_t kMemoryInSweeps = 2048;
// In rounds.
constexpr uint64_t kFollowUp = 256;
constexpr uint64_t kDeadSampling = 16;
constexpr uint64_t kLongestWait = 64;

constexpr size_t kLossesKept = 8192;
constexpr size_t kLossesWeighedInRound = 256;
constexpr size_t kMostChallenges = 64;  // at one weighing
constexpr double kLossesOfBurst = 8;
constexpr uint32_t kMostDoublings = 6;

}  // namespace

Inquiry::Inquiry(const Parts& parts, uint32_t plane, const Pace& pace)
    : parts_(parts),
      plane_(plane),
      hold_(pace.hold),
      memory_(kMemoryInSweeps * std::max(pace.sweep, 4U)),
      evidence_(parts),
      follow_until_(parts.topology().leaves()) {}

template <class Predicate>
bool Inquiry::crosses(const Loop& loop, Predicate wanted) const {
  bool found = false;
  parts_.for_each(loop, [&](Part part, uint32_t /*crossings*/) { found = found || wanted(part); });
  return found;
}

bool Inquiry::crosses_named(const Loop& loop) const {
  return crosses(loop, [&](Part part) { return named_.contains(part); });
}

// A switch that has been named gets probes enough as it is.
void Inquiry::follow_up(const Loss& loss) {
  if (crosses(loss.loop, [&](Part part) { return parts_.is_switch_or_plane(part) && named_.contains(part); }))
    return;
  follow_until_[parts_.topology().leaf_of(loss.loop.nic())] = loss.round + kFollowUp;
}

void Inquiry::record(uint64_t round, std::span<const Loop> returned, std::vector<Loop>& lost) {
  // What a dead switch swallows says nothing of other parts, and would crowd out what does.
  const auto is_still_dead = [&](Part part) {
    const auto found = named_.find(part);
    if (found == named_.end() || !found->second.suspect.is_dead() || parts_.size(part) == 1) return false;
    if (found->second.passes != evidence_.passes(part)) return false;
    found->second.last_bad = round;
    return true;
  };
  const bool is_sample = ++rounds_recorded_ % kDeadSampling == 0;
  std::erase_if(lost, [&](const Loop& loop) { return crosses(loop, is_still_dead) && !is_sample; });
  evidence_.count(round, returned, lost);
  for (const Loop& loop : lost) {
    follow_up({round, loop});
    has_news_ = has_news_ || !crosses_named(loop);
  }
}

bool Inquiry::is_due(uint64_t round) const {
  const uint64_t wait = 1 + evidence_.losses().size() / kLossesWeighedInRound;
  return round - weighed_ >= std::min(has_news_ ? wait / 4 : 4 * wait, kLongestWait);
}

void Inquiry::forget_old(uint64_t round) {
  std::erase_if(relapses_, [&](const auto& entry) {
    return !named_.contains(entry.first) &&
           round - entry.second.cleared > std::max(memory_, uint64_t{hold_} << kMostDoublings);
  });
  const std::vector<Loss>& losses = evidence_.losses();
  uint64_t oldest = round - std::min(round, memory_);
  const size_t room = std::max<size_t>(kLossesKept, size_t{4} * parts_.topology().nics());
  if (losses.size() > room) oldest = std::max(oldest, losses[losses.size() - room].round);
  if (losses.empty() || losses.front().round >= oldest) return;
  evidence_.forget([&](const Loss& loss) { return loss.round < oldest; });
}

std::map<Part, Inquiry::Record> Inquiry::records_of(const Explanation& explanation) {
  // A round in which a fault began or ended may be an episode of its own, and is no guide to its rate.
  const auto recency = [](const Episode& episode) {
    return std::pair{episode.last > episode.first, episode.last};
  };
  std::map<Part, Record> records;
  for (const Episode& episode : explanation.episodes()) {
    const Support support = explanation.support(episode);
    const auto [found, is_new] = records.try_emplace(episode.part);
    Record& record = found->second;
    if (is_new || recency(episode) > recency(record.latest)) {
      record.latest = episode;
      record.support = support;
    }
    record.gain += support.gain;
    record.losses += support.losses;
    record.rounds += support.rounds;
    record.last = std::max(record.last, episode.last);
  }
  return records;
}

// Each loss starts another clean run that might be long by chance, so the bar rises with their number.
bool Inquiry::is_over(Part part, const Record& record, uint64_t round) const {
  const auto named = named_.find(part);
  const auto relapses = relapses_.find(part);
  const uint64_t last = std::max(record.last, named == named_.end() ? 0 : named->second.last_bad);
  const uint64_t hold = uint64_t{hold_} << (relapses == relapses_.end() ? 0 : relapses->second.count);
  return round - last >= hold && record.support.recovery >= kClearing + std::log1p(record.losses);
}

std::vector<Part> Inquiry::confirm(Explanation& explanation, uint64_t round) {
  std::vector<Part> confirmed;
  std::set<Part> tried;
  for (bool changed = true; std::exchange(changed, false);) {
    for (const auto& [part, record] : records_of(explanation)) {
      if (named_.contains(part) ||
          record.rounds < (parts_.is_plane(part) ? kLeastRoundsOfPlane : kLeastRounds) ||
          is_over(part, record, round))
        continue;
      if (tried.size() == kMostChallenges) {
        has_news_ = true;
        break;
      }
      if (!tried.insert(part).second) continue;
      const double lead = explanation.challenge(part);
      if (lead >= (record.rounds < kRoundsOfDoubt ? kConvincing : 0)) confirmed.push_back(part);
      changed = lead < 0;
      if (changed) break;
    }
  }
  return confirmed;
}

void Inquiry::clear(Part part, uint64_t round) {
  evidence_.forget([&](const Loss& loss) {
    // What a smaller suspect may have lost stays, as its evidence.
    return crosses(loss.loop, [&](Part other) { return other == part; }) &&
           !crosses(loss.loop, [&](Part other) {
             return parts_.size(other) < parts_.size(part) && named_.contains(other);
           });
  });
  std::erase_if(episodes_, [&](const Episode& episode) { return episode.part == part; });
  Relapses& relapses = relapses_[part];
  relapses = {std::min(relapses.count + 1, kMostDoublings), round};
}

// An episode ends at a loss, which overstates its rate, so the probes since count too until they hint at a
// repair.
void Inquiry::update(Part part, const Record& record, Named& named) const {
  constexpr double kHint = 3;
  const Support& support = record.support;
  double hazard = record.latest.hazard;
  if (support.recovery < kHint && support.passes > 0)
    hazard *= support.passes / (1.0 * support.passes + support.passes_since);
  named.suspect.loss = support.passes == 0 ? 1 : -std::expm1(-hazard);
  named.suspect.lost = static_cast<uint64_t>(std::llround(record.losses));
  named.suspect.evidence = record.gain / std::numbers::ln10;
  named.passes = evidence_.passes(part) - support.passes_since;
}

bool Inquiry::weigh(uint64_t round, Time now, std::vector<Suspect>& lifted) {
  weighed_ = round;
  has_news_ = false;
  forget_old(round);
  // A guess that was kept would hold on to its losses against a better one.
  std::erase_if(episodes_, [&](const Episode& episode) { return !named_.contains(episode.part); });
  Explanation explanation{parts_, evidence_, episodes_};
  explanation.improve();
  const std::vector<Part> confirmed = confirm(explanation, round);
  episodes_ = explanation.episodes();
  const std::map<Part, Record> records = records_of(explanation);

  bool changed = false;
  for (const Part part : confirmed) {
    if (!records.contains(part)) continue;
    named_[part].suspect = {.where = parts_.element(part, plane_), .named = now};
    changed = true;
  }
  std::set<Part> over;
  doubts_.clear();
  for (const auto& [part, record] : records) {
    const auto named = named_.find(part);
    if (named != named_.end()) update(part, record, named->second);
    if (named == named_.end() && record.rounds >= kLeastRounds && !is_over(part, record, round))
      doubts_.push_back(parts_.element(part, plane_));
    // A burst that was over before it could be named must not colour the part's next one either.
    if ((named != named_.end() || record.losses >= kLossesOfBurst) && is_over(part, record, round))
      over.insert(part);
  }
  std::erase_if(named_, [&](const auto& entry) {
    const bool repaired = over.contains(entry.first);
    if (!repaired && records.contains(entry.first)) return false;
    lifted.push_back(entry.second.suspect);
    lifted.back().lifted = now;
    lifted.back().repaired = repaired;
    return changed = true;
  });
  for (const Part part : over) clear(part, round);
  unplaced_.clear();
  for (const Loss& loss : evidence_.losses()) {
    if (!crosses_named(loss.loop)) unplaced_.push_back(loss.loop);
  }

  if (changed) {
    std::fill(follow_until_.begin(), follow_until_.end(), 0);
    for (const Loss& loss : evidence_.losses()) follow_up(loss);
  }
  return changed;
}

void Inquiry::add_suspects(std::vector<Suspect>& suspects) const {
  for (const auto& [part, named] : named_) suspects.push_back(named.suspect);
}

}  // namespace mrc::mapper
