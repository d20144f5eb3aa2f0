// The ports and flows that a scenario watched.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "sim/report/scales.hpp"
#include "sim/report/time_chart.hpp"

namespace mrc::report {
namespace {

constexpr size_t kMostTracesDrawn = 8;

struct WatchedChart {
  const char* title;
  const char* axis;
  Unit (*unit)(double);
  const char* caption;
};

// By PortQuantity and by FlowQuantity.
constexpr auto kPortCharts = std::to_array<WatchedChart>({
    {"Queue of each watched port", "queue", size_unit, "Data waiting: the longest sample of each step."},
    {"Rate of each watched port", "rate", rate_unit, "Frames sent, with their preambles and gaps."},
});
constexpr auto kFlowCharts = std::to_array<WatchedChart>({
    {"Goodput of each watched flow", "goodput", rate_unit, "Payload that its receiver took."},
    {"Window of each watched flow", "window", size_unit, "The sum over its QPs."},
    {"In flight on each watched flow", "in flight", size_unit, "Sent and not yet acknowledged."},
    {"RTT of each watched flow", "RTT", time_unit, "As its sender has smoothed it."},
    {"Rate limit of each watched flow", "rate", rate_unit, "What DCQCN allows its QPs."},
});

// The longest queues first, and then the highest rates.
std::vector<Trace> busiest_first(std::vector<Trace> ports) {
  std::ranges::stable_sort(ports, std::greater{}, [](const Trace& port) {
    std::pair<double, double> peaks;
    for (const Trace::Step& step : port.steps) {
      peaks = {std::fmax(peaks.first, step.values[static_cast<size_t>(PortQuantity::queue)]),
               std::fmax(peaks.second, step.values[static_cast<size_t>(PortQuantity::rate)])};
    }
    return peaks;
  });
  return ports;
}

// None for a trace that never has the quantity.
std::vector<Series> lines_of_traces(std::span<const Trace> traces, size_t quantity) {
  std::vector<Series> lines;
  for (size_t index = 0; index < std::min(traces.size(), kMostTracesDrawn); ++index) {
    std::vector<Point> points;
    for (const Trace::Step& step : traces[index].steps)
      points.push_back({step.start_us, step.values[quantity]});
    if (std::ranges::all_of(points, [](const Point& point) { return std::isnan(point.y); })) continue;
    points.push_back({traces[index].steps.back().end_us, points.back().y});
    lines.push_back({traces[index].name, std::move(points), index});
  }
  return lines;
}

void add_watched_charts(Page& page, std::span<const Trace> traces, std::span<const WatchedChart> charts,
                        std::string_view which, const SavedRun& run, Runs runs) {
  for (size_t quantity = 0; quantity < charts.size(); ++quantity) {
    std::vector<Series> lines = lines_of_traces(traces, quantity);
    if (lines.empty()) continue;
    const WatchedChart& kind = charts[quantity];
    const std::string lone_name = lines.size() == 1 ? lines.front().name + ". " : "";
    Chart chart = time_chart(about(kind.title, run, runs), kind.axis, std::move(lines), {&run, 1}, runs);
    chart.caption = lone_name + kind.caption;
    if (traces.size() > kMostTracesDrawn)
      chart.caption += fmt::format(" These are the {} {} of {}.", which, kMostTracesDrawn, traces.size());
    fit_y_unit(chart, kind.unit);
    page.add(std::move(chart));
  }
}

}  // namespace

void add_watched(Page& page, Runs runs) {
  const auto watches = [](const SavedRun& run) {
    return !run.watched_ports.empty() || !run.watched_flows.empty();
  };
  if (std::ranges::none_of(runs, watches)) return;
  page.add(Heading{"Watched ports and flows"});
  for (const SavedRun& run : runs) {
    add_watched_charts(page, busiest_first(run.watched_ports), kPortCharts, "busiest", run, runs);
    add_watched_charts(page, run.watched_flows, kFlowCharts, "first", run, runs);
  }
}

}  // namespace mrc::report
