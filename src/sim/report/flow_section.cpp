// How flows fared against each other.

#include <fmt/core.h>

#include <algorithm>

#include "sim/report/scales.hpp"
#include "sim/report/sections.hpp"

namespace mrc::report {
namespace {

struct FlowMeasure {
  Histogram SavedTraffic::*histogram;
  const char* title;
  const char* axis;
  const char* caption;
  Unit (*unit)(double);
};

constexpr FlowMeasure kCompletionTime{&SavedTraffic::completion_times_us, "Completion time",
                                      "completion time",
                                      "The share of the flows that finished within a time.", time_unit};
constexpr FlowMeasure kFlowGoodput{&SavedTraffic::goodputs_gbps, "Goodput per flow", "goodput",
                                   "The share of the flows that were no faster than a rate.", rate_unit};

bool spans_decades(const std::vector<Series>& lines) {
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  for (const Series& line : lines) {
    least = std::min(least, line.points.front().x);
    most = std::max(most, line.points.back().x);
  }
  return least > 0 && most > 50 * least;
}

void add_distribution(Page& page, const FlowMeasure& measure, const std::string& suffix,
                      std::vector<Series> lines) {
  std::erase_if(lines, [](const Series& line) { return line.points.empty(); });
  if (lines.empty()) return;
  const bool logarithmic = spans_decades(lines);
  Chart chart{.title = measure.title + suffix,
              .caption = measure.caption,
              .kind = Chart::Kind::steps,
              .x = {measure.axis, logarithmic, logarithmic ? std::nullopt : std::optional{0.0}},
              .y = {.title = "flows (%)", .max = 100},
              .series = std::move(lines),
              .wide = false};
  fit_x_unit(chart, measure.unit);
  page.add(std::move(chart));
}

std::vector<Point> curve_of(const SavedTraffic& traffic, const FlowMeasure& measure) {
  return (traffic.*measure.histogram).cumulative(traffic.figures.flows);
}

void add_line_for_each_traffic(Page& page, const SavedRun& run, const FlowMeasure& measure) {
  std::vector<Series> lines;
  lines.reserve(run.traffic.size());
  for (const SavedTraffic& traffic : run.traffic)
    lines.push_back({run.traffic.size() > 1 ? traffic.name : "", curve_of(traffic, measure), lines.size()});
  add_distribution(page, measure, "", std::move(lines));
}

void add_line_for_each_run(Page& page, Runs runs, size_t traffic, const FlowMeasure& measure) {
  std::vector<Series> lines;
  std::string name;
  for (const SavedRun& run : runs) {
    if (traffic >= run.traffic.size()) continue;
    const SavedTraffic& own = run.traffic[traffic];
    name = name.empty() || name == own.name ? own.name : fmt::format("traffic {}", traffic);
    lines.push_back({run.label, curve_of(own, measure), &run - runs.data()});
  }
  add_distribution(page, measure, ": " + name, std::move(lines));
}

}  // namespace

void add_completion(Page& page, Runs runs) {
  page.add(Heading{"Flows"});
  const size_t blocks = page.blocks.size();
  for (size_t traffic = 0; traffic < (runs.size() == 1 ? 1 : kMostTrafficsDrawn); ++traffic) {
    for (const FlowMeasure& measure : {kCompletionTime, kFlowGoodput}) {
      if (runs.size() == 1) {
        add_line_for_each_traffic(page, runs.front(), measure);
      } else {
        add_line_for_each_run(page, runs, traffic, measure);
      }
    }
  }
  if (page.blocks.size() == blocks) page.add(Paragraph{"No flow started."});
}

}  // namespace mrc::report
