#include "sim/study/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "base/text/words.hpp"
#include "sim/study/one_plane.hpp"

namespace mrc::study {
namespace {

constexpr size_t kMostTries = 64;

std::vector<std::string> or_usual(std::vector<std::string> given, std::vector<std::string> usual,
                                  std::string_view own) {
  if (!given.empty()) return given;
  if (std::find(usual.begin(), usual.end(), own) == usual.end()) usual.emplace_back(own);
  return usual;
}

scenario::Source with_overrides(scenario::Source source, const std::vector<std::string>& overrides) {
  source.overrides.insert(source.overrides.end(), overrides.begin(), overrides.end());
  return source;
}

Conversion to_roce(const scenario::Loaded& loaded, bool same_fabric) {
  Conversion conversion = same_fabric ? Conversion{} : to_one_plane(loaded);
  conversion.overrides.emplace_back("transport.kind=roce");
  const std::vector<scenario::Traffic>& traffic = loaded.scenario.traffic;
  if (std::any_of(traffic.begin(), traffic.end(), [](const auto& each) { return !each.through.empty(); })) {
    conversion.overrides.emplace_back("traffic.through=unset");
    conversion.notes.emplace_back("RoCE cannot choose its path, so 'through' binds only MRC.");
  }
  return conversion;
}

}  // namespace

std::string_view name_of(scenario::DcqcnProfile profile) {
  constexpr std::array<std::string_view, 4> kNames{"original", "nvidia", "hpcc", "off"};
  return kNames.at(static_cast<size_t>(profile));
}

Comparison::Comparison(ComparisonPlan plan, const Resources& resources)
    : plan_(std::move(plan)),
      batch_(load_runs(resources)),
      metrics_(batch_, plan_.metric),
      outcomes_(batch_.size()) {}

Batch Comparison::load_runs(const Resources& resources) {
  require_rereadable(plan_.source);
  Batch batch{resources, plan_.details};
  scenario::StudyLoader loader{plan_.source.overrides.size()};
  const auto add = [&](const scenario::Source& source) {
    scenario::Loaded loaded = loader.load(source);
    batch.add(std::move(loaded.scenario));
    resolved_.push_back(std::move(loaded.resolved));
  };
  const scenario::Loaded given = loader.load(plan_.source);
  const scenario::Transport& transport = given.scenario.transport;
  // A scenario that was written for RoCE has its several QPs to make up for RoCE's single path.
  const bool is_for_roce = transport.kind == scenario::TransportKind::roce;
  add(is_for_roce ? with_overrides(plan_.source, {"transport.kind=mrc", "transport.qps=1"}) : plan_.source);

  const Conversion conversion = to_roce(given, plan_.same_fabric);
  notes_ = conversion.notes;
  const scenario::Source roce = with_overrides(plan_.source, conversion.overrides);
  const auto all_qps = or_usual(plan_.qps, {"1", "16"}, std::to_string(transport.qps));
  const auto profiles =
      or_usual(plan_.profiles, {"hpcc", "nvidia", "off"}, name_of(transport.roce.dcqcn.profile));
  if (all_qps.size() * profiles.size() > kMostTries)
    throw BadInput(fmt::format("RoCE can have {} tries; give fewer --qps, or use 'mrc sweep'", kMostTries));
  for (const std::string& qps : all_qps) {
    for (const std::string& profile : profiles) {
      try {
        add(with_overrides(roce, {"transport.qps=" + qps, "transport.roce.dcqcn=" + profile}));
      } catch (const BadInput& error) {
        throw BadInput(fmt::format("{} (in RoCE's try with --qps {} --dcqcn {})", error.what(),
                                   printable_name(qps), printable_name(profile)));
      }
    }
  }
  loader.finish();
  return batch;
}

// Without the headline figure, what was delivered tells who came closer. Ties go to the earlier try.
bool Comparison::is_better(const Side& a, const Side& b) const {
  const auto merit = [this](const Side& side) {
    const auto score = [&](size_t metric) {
      const double value = side.outcome.values[metric];
      if (std::isnan(value)) return -HUGE_VAL;
      return metrics_.all()[metric].more_is_better ? value : -value;
    };
    return std::tuple{side.outcome.complete, score(metrics_.headline()),
                      score(metrics_.position_of("delivered_bytes")), ~side.run};
  };
  return merit(a) > merit(b);
}

void Comparison::run() {
  batch_.run([this](size_t index, results::Results results) {
    Side side{index, metrics_.outcome_of(batch_.scenario(index), results), std::move(results)};
    outcomes_[index] = side.outcome;
    std::optional<Side>& best = index == 0 ? mrc_ : roce_;
    if (!best || is_better(side, *best)) best = std::move(side);
  });
}

std::vector<std::string> Comparison::problems() const {
  std::vector<std::string> problems;
  if (mrc_ && !mrc_->outcome.complete) problems.push_back("MRC: " + mrc_->outcome.problem);
  if (roce_ && !roce_->outcome.complete) problems.push_back("RoCE: " + roce_->outcome.problem);
  const size_t ended = outcomes_.size() - std::count(outcomes_.begin(), outcomes_.end(), std::nullopt);
  if (ended < outcomes_.size())
    problems.push_back(fmt::format("interrupted after {} of {}", ended, counted(outcomes_.size(), "run")));
  return problems;
}

}  // namespace mrc::study
