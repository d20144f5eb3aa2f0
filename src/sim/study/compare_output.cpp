#include "sim/study/compare_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text/table.hpp"
#include "base/text/words.hpp"
#include "sim/report/report.hpp"
#include "sim/results/folder.hpp"
#include "sim/results/json.hpp"
#include "sim/results/summary.hpp"
#include "sim/study/files.hpp"

namespace mrc::study {
namespace {

using Side = Comparison::Side;

constexpr OwnFile kComparisonPage{"report.html", kPageMark};
constexpr const char* kMrcFolder = "mrc";
constexpr const char* kRoceFolder = "roce";
// Another seed moves a result by about as much.
constexpr double kLevelRatio = 1.02;

struct Verdict {
  std::string answer;
  std::string_view winner;  // empty if there is none
};

std::string with_factor(std::string text, double a, double b) {
  const double ratio = std::max(a, b) / std::min(a, b);
  if (std::isfinite(ratio))
    text +=
        ratio < 100 ? fmt::format(", a factor of {:.3g}", ratio) : fmt::format(", a factor of {:.0f}", ratio);
  return text + '.';
}

Verdict judge(const Metric& metric, double mrc, double roce) {
  if (std::isnan(mrc) && std::isnan(roce))
    return {fmt::format("There is no {} to compare; choose another figure with --metric.", metric.title())};
  // An endless job completes the run even if it ends no step or iteration.
  if (std::isnan(mrc) || std::isnan(roce)) {
    const bool mrc_has = std::isnan(roce);
    return {fmt::format("{} does better: its {} is {}, and {} did not get far enough to have one.",
                        mrc_has ? "MRC" : "RoCE", metric.title(), metric.format(mrc_has ? mrc : roce),
                        mrc_has ? "RoCE" : "MRC"),
            mrc_has ? "mrc" : "roce"};
  }
  const std::string figures = fmt::format("{} is {} under MRC and {} under RoCE", metric.title(),
                                          metric.format(mrc), metric.format(roce));
  if (std::max(mrc, roce) <= kLevelRatio * std::min(mrc, roce))
    return {fmt::format("MRC and RoCE are level: {}.", figures)};
  if (metric.prefers(mrc, roce)) return {with_factor("MRC does better: " + figures, mrc, roce), "mrc"};
  return {with_factor("RoCE does better: " + figures, mrc, roce), "roce"};
}

// The whole can hide a part that fares the other way, such as the bystander of an incast.
std::string exception_to(const Verdict& verdict, const Metrics& metrics, const Outcome& mrc,
                         const Outcome& roce) {
  const Metric& headline = metrics.all()[metrics.headline()];
  for (size_t index = 0; index < metrics.all().size() && !headline.traffic; ++index) {
    const Metric& metric = metrics.all()[index];
    if (metric.figure != headline.figure) continue;
    const Verdict part = judge(metric, mrc.values[index], roce.values[index]);
    if (part.winner.empty() || part.winner == verdict.winner) continue;
    return fmt::format(" But for {} it is {} under MRC and {} under RoCE.", metric.scope,
                       metric.format(mrc.values[index]), metric.format(roce.values[index]));
  }
  return {};
}

Verdict verdict_of(const Comparison& comparison) {
  const std::vector<std::optional<Outcome>>& outcomes = comparison.outcomes();
  const std::optional<Side>& mrc = comparison.mrc();
  const std::optional<Side>& roce = comparison.roce();
  if (!mrc || !roce || std::find(outcomes.begin(), outcomes.end(), std::nullopt) != outcomes.end())
    return {"Interrupted before all runs had ended, so there is no verdict."};
  if (!mrc->outcome.complete && !roce->outcome.complete) {
    return {fmt::format("Neither MRC nor RoCE completes the run. Under MRC, {}. Under RoCE, {}.",
                        mrc->outcome.problem, roce->outcome.problem)};
  }
  if (!roce->outcome.complete)
    return {fmt::format("MRC completes the run, and RoCE does not: {}.", roce->outcome.problem), "mrc"};
  if (!mrc->outcome.complete)
    return {fmt::format("RoCE completes the run, and MRC does not: {}.", mrc->outcome.problem), "roce"};
  const size_t headline = comparison.metrics().headline();
  Verdict verdict = judge(comparison.metrics().all()[headline], mrc->outcome.values[headline],
                          roce->outcome.values[headline]);
  verdict.answer += exception_to(verdict, comparison.metrics(), mrc->outcome, roce->outcome);
  return verdict;
}

// The headline, and then the main figures that either side has: the run's, and each table's.
report::Table sides_table(const Comparison& comparison, const Side& mrc, const Side& roce) {
  const Metrics& metrics = comparison.metrics();
  report::Table table{.rows = {{"", "MRC", "RoCE"}}};
  const auto add = [&](size_t index, std::string title) {
    const Metric& metric = metrics.all()[index];
    table.rows.push_back({std::move(title), metric.format(mrc.outcome.values[index]),
                          metric.format(roce.outcome.values[index])});
  };
  add(metrics.headline(), metrics.all()[metrics.headline()].title());
  std::optional<size_t> traffic;
  for (size_t index = 0; index < metrics.all().size(); ++index) {
    const Metric& metric = metrics.all()[index];
    const bool says_something = mrc.outcome.values[index] > 0 || roce.outcome.values[index] > 0;
    if (!metric.is_main || !says_something || (index == metrics.headline() && !metric.traffic)) continue;
    if (metric.traffic != traffic) table.rows.push_back({metric.scope, "", ""});
    traffic = metric.traffic;
    add(index, traffic ? fmt::format("  {}", metric.figure) : metric.title());
  }
  return table;
}

report::Table tries_table(const Comparison& comparison) {
  const size_t headline = comparison.metrics().headline();
  const Metric& metric = comparison.metrics().all()[headline];
  report::Table table{.rows = {{"DCQCN", "QPs a flow", metric.title(), ""}}};
  for (size_t run = 1; run < comparison.batch().size(); ++run) {
    const scenario::Transport& transport = comparison.batch().scenario(run).transport;
    const std::optional<Outcome>& outcome = comparison.outcomes()[run];
    std::string remark = comparison.roce() && comparison.roce()->run == run ? "reported" : "";
    if (!outcome) remark = "not run";
    if (outcome && !outcome->complete) remark += remark.empty() ? "incomplete" : ", incomplete";
    table.rows.push_back({std::string{name_of(transport.roce.dcqcn.profile)}, std::to_string(transport.qps),
                          outcome ? metric.format(outcome->values[headline]) : "-", remark});
  }
  return table;
}

std::string conditions_of(const Comparison& comparison, size_t run) {
  const scenario::Scenario& scenario = comparison.batch().scenario(run);
  return fmt::format("{}, on {}.", results::describe_transport(scenario), results::describe(scenario.fabric));
}

Json side_json(const Comparison& comparison, const std::optional<Side>& side) {
  return side ? results::to_json(comparison.batch().scenario(side->run), side->results) : Json();
}

void save_report(const Comparison& comparison, const std::filesystem::path& folder) {
  report::Page page = report::report_page({folder / kMrcFolder, folder / kRoceFolder});
  page.title = comparison.batch().scenario(0).name + ": MRC and RoCE";
  std::erase_if(page.blocks,
                [](const report::Block& block) { return std::holds_alternative<report::Answer>(block); });
  std::vector<report::Block> opening{
      report::Answer{verdict_of(comparison).answer, !comparison.problems().empty()}};
  for (const std::string& note : comparison.notes()) opening.emplace_back(report::Paragraph{note});
  page.blocks.insert(page.blocks.begin(), opening.begin(), opening.end());
  page.add(report::Heading{"RoCE's tries"});
  page.add(tries_table(comparison));
  save_file(folder, kComparisonPage, to_html(page));
}

}  // namespace

std::string summary(const Comparison& comparison) {
  std::string text = verdict_of(comparison).answer + '\n';
  const std::optional<Side>& mrc = comparison.mrc();
  const std::optional<Side>& roce = comparison.roce();
  if (mrc && roce) {
    text += fmt::format("\n{}\n{}\n{}\n", format_table(sides_table(comparison, *mrc, *roce).rows, 1),
                        conditions_of(comparison, mrc->run), conditions_of(comparison, roce->run));
  }
  for (const std::string& note : comparison.notes()) text += note + '\n';
  return text + "\nRoCE's tries:\n" + format_table(tries_table(comparison).rows, 1);
}

Json to_json(const Comparison& comparison) {
  std::vector<Json> tries;
  for (size_t run = 1; run < comparison.batch().size(); ++run) {
    const std::optional<Outcome>& outcome = comparison.outcomes()[run];
    if (!outcome) continue;
    const scenario::Transport& transport = comparison.batch().scenario(run).transport;
    tries.push_back(Json::object({{"qps", transport.qps},
                                  {"dcqcn", name_of(transport.roce.dcqcn.profile)},
                                  {"reported", comparison.roce() && comparison.roce()->run == run}})
                        .with(comparison.metrics().to_json(*outcome)));
  }
  const Verdict verdict = verdict_of(comparison);
  return Json::object({{"ok", comparison.problems().empty()},
                       {"answer", verdict.answer},
                       {"winner", verdict.winner.empty() ? Json() : verdict.winner},
                       {"metric", comparison.metrics().all()[comparison.metrics().headline()].name},
                       {"notes", std::vector<Json>(comparison.notes().begin(), comparison.notes().end())},
                       {"mrc", side_json(comparison, comparison.mrc())},
                       {"roce", side_json(comparison, comparison.roce())},
                       {"roce_tries", tries}});
}

void check_folder(const Comparison& comparison, const std::filesystem::path& folder) {
  check_files(folder, {kComparisonPage});
  const results::Folder mrc{folder / kMrcFolder, comparison.source(), comparison.resolved(0),
                            comparison.batch().scenario(0).watch};
  const results::Folder roce{folder / kRoceFolder, comparison.source(), comparison.resolved(1),
                             comparison.batch().scenario(1).watch};
}

void save(const Comparison& comparison, const std::filesystem::path& folder) {
  const auto save_side = [&](const char* name, const std::optional<Side>& side) {
    if (!side) return;
    const scenario::Scenario& scenario = comparison.batch().scenario(side->run);
    results::Folder{folder / name, comparison.source(), comparison.resolved(side->run), scenario.watch}.save(
        scenario, side->results);
  };
  save_side(kMrcFolder, comparison.mrc());
  save_side(kRoceFolder, comparison.roce());
  if (comparison.mrc() && comparison.roce()) save_report(comparison, folder);
}

}  // namespace mrc::study
