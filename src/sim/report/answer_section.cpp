// The sentences that open a report.

#include <fmt/core.h>

#include <algorithm>

#include "base/core/units.hpp"
#include "base/text/words.hpp"
#include "sim/report/scales.hpp"
#include "sim/report/sections.hpp"

namespace mrc::report {
namespace {

constexpr size_t kMostVerdicts = 3;
constexpr double kAboutEqual = 1.01;

// What runs of one kind of traffic are judged by.
struct Measure {
  const char* name;
  bool is_time;  // in microseconds, and less is better; otherwise in Gb/s
  double (*value_of)(const SavedTraffic&);
};

constexpr Measure kStepTime{"mean step time", true, [](const SavedTraffic& traffic) {
                              return traffic.fields["training"]["step_us"]["mean"].amount();
                            }};
constexpr Measure kBusBandwidth{"bus bandwidth", false, [](const SavedTraffic& traffic) {
                                  return traffic.fields["collective"]["busbw_gbps"].amount();
                                }};
constexpr Measure kMeanGoodput{"mean goodput per flow", false,
                               [](const SavedTraffic& traffic) { return traffic.figures.goodput_gbps.mean; }};
constexpr Measure kTimeToFinish{"time to finish", true, [](const SavedTraffic& traffic) {
                                  return traffic.figures.last_finish_us - traffic.figures.first_start_us;
                                }};

const Measure& measure_for(const SavedTraffic& traffic) {
  if (traffic.fields.has("training")) return kStepTime;
  if (traffic.fields.has("collective")) return kBusBandwidth;
  return traffic.endless ? kMeanGoodput : kTimeToFinish;
}

struct Score {
  std::string run;
  double value = 0;
};

std::string times_worse(const Measure& measure, double ratio) {
  if (measure.is_time)
    return ratio < 2 ? format_percent(ratio - 1) + " longer" : fmt::format("{:.3g} times as long", ratio);
  return format_percent(1 - 1 / ratio) + " less";
}

std::string verdict(const Measure& measure, std::vector<Score> scores) {
  std::stable_sort(scores.begin(), scores.end(), [&](const Score& a, const Score& b) {
    return measure.is_time ? a.value < b.value : a.value > b.value;
  });
  const auto figure = [&](const Score& score) {
    return measure.is_time ? time_text(score.value) : format_rate(score.value * 1e9);
  };
  const Score& best = scores.front();
  const Score& worst = scores.back();
  const double ratio = measure.is_time ? worst.value / best.value : best.value / worst.value;
  if (ratio < kAboutEqual)
    return fmt::format("The runs have the same {} to within 1%: {}.", measure.name, figure(best));
  const bool two = scores.size() == 2;
  return fmt::format("{} has the {} {}, {}; {}{} has {}, which is {}.", best.run, two ? "better" : "best",
                     measure.name, figure(best), worst.run, two ? "" : ", the worst,", figure(worst),
                     times_worse(measure, ratio));
}

const SavedTraffic* traffic_called(const SavedRun& run, const std::string& name) {
  const auto found = std::find_if(run.traffic.begin(), run.traffic.end(),
                                  [&](const SavedTraffic& traffic) { return traffic.name == name; });
  return found == run.traffic.end() ? nullptr : &*found;
}

// What `run` has for a traffic of `model`. Removing a table moves the later ones up, so names go first.
const SavedTraffic* counterpart(const SavedRun& run, const SavedRun& model, size_t index) {
  const SavedTraffic* in_place = index < run.traffic.size() ? &run.traffic[index] : nullptr;
  const std::string& name = model.traffic[index].name;
  if (in_place != nullptr && in_place->name == name) return in_place;
  if (const SavedTraffic* namesake = traffic_called(run, name)) return namesake;
  return in_place != nullptr && traffic_called(model, in_place->name) == nullptr ? in_place : nullptr;
}

// Among the complete runs in which this traffic is of one kind, and lived.
std::optional<std::string> verdict_on(Runs runs, size_t index) {
  const SavedRun& model = *std::max_element(
      runs.begin(), runs.end(),
      [](const SavedRun& a, const SavedRun& b) { return a.traffic.size() < b.traffic.size(); });
  if (index >= model.traffic.size()) return std::nullopt;
  const SavedTraffic* first = nullptr;
  bool named = false;
  std::vector<Score> scores;
  for (const SavedRun& run : runs) {
    const SavedTraffic* own = counterpart(run, model, index);
    if (!run.complete || own == nullptr || own->died) continue;
    const SavedTraffic& traffic = *own;
    if (first == nullptr) first = &traffic;
    if (&measure_for(traffic) != &measure_for(*first)) return std::nullopt;
    named = named || run.traffic.size() > 1;
    if (const double value = measure_for(traffic).value_of(traffic); value > 0)
      scores.push_back({run.label, value});
  }
  if (scores.size() < 2) return std::nullopt;
  return (named ? first->name + ": " : "") + verdict(measure_for(*first), std::move(scores));
}

bool has_same_work(const SavedRun& a, const SavedRun& b) {
  const auto same = [&](const SavedTraffic& one, const SavedTraffic& other) {
    if (&measure_for(one) != &measure_for(other) || one.figures.flows != other.figures.flows) return false;
    return one.endless || !a.complete || !b.complete || one.figures.bytes == other.figures.bytes;
  };
  return std::equal(a.traffic.begin(), a.traffic.end(), b.traffic.begin(), b.traffic.end(), same);
}

bool has_death(const SavedRun& run) {
  return std::any_of(run.traffic.begin(), run.traffic.end(),
                     [](const SavedTraffic& traffic) { return traffic.died; });
}

std::string sentences_of(const SavedRun& run) {
  std::string text;
  for (const Fields& sentence : run.fields["answer"].items())
    text += (text.empty() ? "" : "\n") + sentence.text();
  return with_micro_signs(text);
}

bool went_wrong(const SavedRun& run) { return !run.complete || has_death(run); }

std::string who_finished(Runs runs) {
  const auto failures = static_cast<size_t>(std::count_if(runs.begin(), runs.end(), went_wrong));
  if (failures == 0) return "The runs have no traffic that compares.";
  if (failures == runs.size()) return "None of the runs came through.";
  if (runs.size() > 2) return fmt::format("{} of the {} runs did not come through.", failures, runs.size());
  const size_t failed = went_wrong(runs[0]) ? 0 : 1;
  return fmt::format("{} came through, and {} did not.", runs[1 - failed].label, runs[failed].label);
}

void add_single_answer(Page& page, const SavedRun& run) {
  page.add(Answer{sentences_of(run), went_wrong(run)});
  for (const Fields& problem : run.fields["problems"].items())
    page.add(Paragraph{"Problem: " + with_micro_signs(problem.text()) + '.'});
}

}  // namespace

void add_answer(Page& page, Runs runs) {
  if (runs.size() == 1) return add_single_answer(page, runs.front());
  std::string verdicts;
  for (size_t index = 0; index < kMostVerdicts; ++index) {
    if (const auto text = verdict_on(runs, index)) verdicts += (verdicts.empty() ? "" : "\n") + *text;
  }
  const bool judged = !verdicts.empty();
  if (judged && std::any_of(runs.begin(), runs.end(), went_wrong)) verdicts += '\n' + who_finished(runs);
  page.add(Answer{judged ? verdicts : who_finished(runs), std::all_of(runs.begin(), runs.end(), went_wrong)});
  for (const SavedRun& run : runs) {
    if ((went_wrong(run) || !judged) && page.blocks.size() < kMostRunsDrawn)
      page.add(Answer{sentences_of(run), went_wrong(run), run.label});
  }
  if (!std::all_of(runs.begin(), runs.end(),
                   [&](const SavedRun& run) { return has_same_work(run, runs.front()); }))
    page.add(Paragraph{"The runs did not all have the same traffic."});
}

}  // namespace mrc::report
