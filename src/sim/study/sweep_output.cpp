#include "sim/study/sweep_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text/csv_writer.hpp"
#include "base/text/table.hpp"
#include "base/text/words.hpp"
#include "sim/study/files.hpp"

namespace mrc::study {
namespace {

constexpr OwnFile kSweepTable{"sweep.csv", "seed,complete,"};
constexpr OwnFile kSweepPage{"sweep.html", kPageMark};
constexpr size_t kMostSeries = 24;

const Metric& headline_of(const Sweep& sweep) { return sweep.metrics().all()[sweep.metrics().headline()]; }

std::string capitalised(std::string text) {
  text[0] = static_cast<char>(std::toupper(text[0]));
  return text;
}

// Only combinations whose every run is complete compete, since a broken run's figures flatter it.
std::string answer_of(const Sweep& sweep) {
  const Metric& metric = headline_of(sweep);
  const auto spread = [&](size_t combination) {
    return sweep.spread(combination, sweep.metrics().headline());
  };
  std::vector<size_t> ranked;
  size_t complete = 0;
  for (size_t combination = 0; combination < sweep.combinations(); ++combination) {
    complete += sweep.complete(combination);
    if (sweep.complete(combination) == sweep.seeds() && spread(combination).runs == sweep.seeds())
      ranked.push_back(combination);
  }
  std::stable_sort(ranked.begin(), ranked.end(),
                   [&](size_t a, size_t b) { return metric.prefers(spread(a).mean, spread(b).mean); });
  const size_t runs = sweep.outcomes().size();
  const std::string shortfall =
      complete == runs ? ""
                       : fmt::format("{} of {} completed. ", format_count(complete), counted(runs, "run"));
  if (ranked.empty())
    return shortfall + (complete == runs
                            ? fmt::format("No case has a figure for {} in all its runs.", metric.title())
                            : "There is nothing to rank.");

  const std::string opening = shortfall + capitalised(metric.title()) +
                              (sweep.seeds() > 1 ? ", as the mean of " + counted(sweep.seeds(), "seed") : "");
  const Spread best = spread(ranked.front());
  const auto at = [&](size_t combination) {
    return metric.format(spread(combination).mean) +
           (sweep.plan().axes.empty() ? "" : " with " + label_at(sweep.plan().axes, combination));
  };
  if (ranked.size() == 1 && sweep.seeds() == 1) return fmt::format("{}: {}.", opening, at(ranked[0]));
  if (ranked.size() == 1) {
    return fmt::format("{}: {}, from {} to {}.", opening, at(ranked[0]), metric.format(best.min),
                       metric.format(best.max));
  }
  if (best.mean == spread(ranked.back()).mean)
    return fmt::format("{}: {} in each case.", opening, metric.format(best.mean));
  return fmt::format("{}: at best {}; at worst {}.", opening, at(ranked.front()), at(ranked.back()));
}

std::string mean_text(const Sweep& sweep, size_t combination, size_t metric) {
  const Spread spread = sweep.spread(combination, metric);
  std::string mean = sweep.metrics().all()[metric].format(spread.mean);
  if (spread.runs == 0 || spread.runs == sweep.seeds()) return mean;
  return fmt::format("{} ({} of {} seeds)", mean, spread.runs, sweep.seeds());
}

// A row for each combination: the headline with its range, and the means of two figures that explain it.
report::Table table_of(const Sweep& sweep) {
  const Metrics& metrics = sweep.metrics();
  std::vector<size_t> others{metrics.position_of("longest_pause_us"),
                             metrics.position_of("retransmitted_packets")};
  std::erase(others, metrics.headline());
  const bool has_range = sweep.seeds() > 1;
  const char* const over_seeds = has_range ? ", mean of seeds" : "";

  std::vector<std::string> header;
  for (const Axis& axis : sweep.plan().axes) header.push_back(printable_name(axis.key));
  header.insert(header.end(), {"complete", headline_of(sweep).title() + over_seeds});
  if (has_range) header.insert(header.end(), {"lowest", "highest"});
  for (const size_t other : others) header.push_back(metrics.all()[other].title() + over_seeds);

  report::Table table{.rows = {header}, .left_aligned = sweep.plan().axes.size()};
  for (size_t combination = 0; combination < sweep.combinations(); ++combination) {
    std::vector<std::string>& row = table.rows.emplace_back();
    for (const std::string& value : values_at(sweep.plan().axes, combination))
      row.push_back(printable_name(value));
    row.push_back(fmt::format("{}/{}", sweep.complete(combination), sweep.seeds()));
    const Metric& metric = headline_of(sweep);
    const Spread spread = sweep.spread(combination, metrics.headline());
    row.push_back(mean_text(sweep, combination, metrics.headline()));
    if (has_range) row.insert(row.end(), {metric.format(spread.min), metric.format(spread.max)});
    for (const size_t other : others) row.push_back(mean_text(sweep, combination, other));
  }
  return table;
}

std::string axis_title(const Metric& metric) {
  switch (metric.unit) {
    case Unit::bytes: return metric.title() + " (bytes)";
    case Unit::microseconds: return metric.title() + " (us)";
    case Unit::gbps: return metric.title() + " (Gb/s)";
    case Unit::percent: return metric.title() + " (%)";
    default: return metric.title();
  }
}

void plot_seeds(const Sweep& sweep, report::Chart& chart) {
  chart.x.title = "seed";
  report::Series& series = chart.series.emplace_back(report::Series{headline_of(sweep).title()});
  for (size_t run = 0; run < sweep.seeds(); ++run) {
    chart.categories.push_back(std::to_string(sweep.batch().scenario(run).seed));
    const std::optional<Outcome>& outcome = sweep.outcomes()[run];
    series.points.push_back(
        {static_cast<double>(run), outcome ? outcome->values[sweep.metrics().headline()] : std::nan("")});
  }
}

// The first key runs along the x axis, and each combination of the others is a series.
void plot_combinations(const Sweep& sweep, report::Chart& chart) {
  const Axis& first = sweep.plan().axes.front();
  const std::span<const Axis> others = std::span{sweep.plan().axes}.subspan(1);
  const size_t series_count = count_combinations(others);
  const auto is_quantity = [](const std::string& value) { return value[0] >= '0' && value[0] <= '9'; };
  if (std::all_of(first.values.begin(), first.values.end(), is_quantity))
    chart.kind = report::Chart::Kind::line;
  chart.x.title = first.key;
  chart.categories = first.values;
  for (size_t index = 0; index < std::min(series_count, kMostSeries); ++index) {
    report::Series& series = chart.series.emplace_back(
        report::Series{others.empty() ? headline_of(sweep).title() : label_at(others, index)});
    for (size_t place = 0; place < first.values.size(); ++place) {
      const Spread spread = sweep.spread(place * series_count + index, sweep.metrics().headline());
      report::Point& point =
          series.points.emplace_back(report::Point{static_cast<double>(place), spread.mean});
      if (sweep.seeds() == 1 || std::isnan(spread.mean)) continue;
      point.min = spread.min;
      point.max = spread.max;
    }
  }
  if (sweep.seeds() > 1)
    chart.caption += fmt::format(" Means over {}, with whiskers from the lowest to the highest.",
                                 counted(sweep.seeds(), "seed"));
  if (series_count > kMostSeries)
    chart.caption += fmt::format(" Only the first {} of {} series are drawn; the table has all.", kMostSeries,
                                 series_count);
}

// A run that was cut short can look better than one that did its work.
void mark_incomplete(const Sweep& sweep, report::Chart& chart) {
  const size_t runs_at_each = sweep.outcomes().size() / chart.categories.size();
  for (size_t place = 0; place < chart.categories.size(); ++place) {
    const auto runs = std::span{sweep.outcomes()}.subspan(place * runs_at_each, runs_at_each);
    const auto count =
        std::count_if(runs.begin(), runs.end(), [](const auto& run) { return !run || !run->complete; });
    if (count == 0) continue;
    chart.marks.push_back(
        {runs.size() == 1 ? "incomplete" : fmt::format("{} of {} incomplete", count, runs.size()),
         static_cast<double>(place)});
  }
  if (!chart.marks.empty())
    chart.caption +=
        " Dashed lines mark runs that did not complete, whose figures may flatter; the table says which.";
}

report::Chart chart_of(const Sweep& sweep) {
  const Metric& metric = headline_of(sweep);
  report::Chart chart{.title = capitalised(metric.title()),
                      .caption = metric.more_is_better ? "Higher is better." : "Lower is better.",
                      .kind = report::Chart::Kind::bar,
                      .y = {axis_title(metric)}};
  if (sweep.plan().axes.empty())
    plot_seeds(sweep, chart);
  else
    plot_combinations(sweep, chart);
  mark_incomplete(sweep, chart);
  return chart;
}

}  // namespace

std::string summary(const Sweep& sweep) {
  const report::Table table = table_of(sweep);
  return fmt::format("{}\n\n{}", answer_of(sweep), format_table(table.rows, table.left_aligned));
}

Json to_json(const Sweep& sweep) {
  const std::vector<Axis>& axes = sweep.plan().axes;
  std::vector<Json> runs;
  for (size_t run = 0; run < sweep.outcomes().size(); ++run) {
    const std::optional<Outcome>& outcome = sweep.outcomes()[run];
    if (!outcome) continue;
    std::vector<std::pair<std::string_view, Json>> settings;
    for (const std::string& value : values_at(axes, run / sweep.seeds()))
      settings.emplace_back(axes[settings.size()].key, value);
    runs.push_back(
        Json::object({{"settings", Json::object_of(settings)}, {"seed", sweep.batch().scenario(run).seed}})
            .with(sweep.metrics().to_json(*outcome)));
  }
  return Json::object({{"ok", sweep.problems().empty()},
                       {"answer", answer_of(sweep)},
                       {"metric", headline_of(sweep).name},
                       {"planned", sweep.outcomes().size()},
                       {"runs", runs}});
}

std::string to_csv(const Sweep& sweep) {
  std::string text;
  CsvWriter csv{[&text](std::string_view rows) { text += rows; }};
  for (const Axis& axis : sweep.plan().axes) csv.text(axis.key);
  csv.words({"seed", "complete"});
  for (const Metric& metric : sweep.metrics().all()) csv.word(metric.name);
  csv.word("problem").end_row();
  for (size_t run = 0; run < sweep.outcomes().size(); ++run) {
    const std::optional<Outcome>& outcome = sweep.outcomes()[run];
    if (!outcome) continue;
    for (const std::string& value : values_at(sweep.plan().axes, run / sweep.seeds())) csv.text(value);
    csv.count(sweep.batch().scenario(run).seed).word(outcome->complete ? "true" : "false");
    for (const double value : outcome->values) csv.number(value);
    csv.text(outcome->problem).end_row();
  }
  csv.flush();
  return text;
}

report::Page to_page(const Sweep& sweep) {
  report::Page page{.title = "Sweep of " + sweep.batch().scenario(0).name,
                    .subtitle = counted(sweep.outcomes().size(), "run")};
  for (const std::string& setting : sweep.plan().source.overrides) page.subtitle += "; " + setting;
  const std::vector<std::string> problems = sweep.problems();
  page.add(report::Answer{answer_of(sweep), !problems.empty()});
  page.add(chart_of(sweep));
  page.add(table_of(sweep));
  if (!problems.empty()) page.add(report::Heading{"Problems"});
  for (const std::string& problem : problems) page.add(report::Paragraph{problem});
  return page;
}

void check_folder(const Sweep& /*sweep*/, const std::filesystem::path& folder) {
  check_files(folder, {kSweepTable, kSweepPage});
}

void save(const Sweep& sweep, const std::filesystem::path& folder) {
  if (sweep.ended() == 0) return;
  save_file(folder, kSweepTable, to_csv(sweep));
  save_file(folder, kSweepPage, to_html(to_page(sweep)));
}

}  // namespace mrc::study
