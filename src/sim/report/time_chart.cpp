#include "sim/report/time_chart.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text/words.hpp"
#include "sim/report/scales.hpp"

namespace mrc::report {
namespace {

constexpr size_t kMostMarks = 60;

bool is_same(const SavedFault& a, const SavedFault& b) {
  return a.description == b.description && a.at_us == b.at_us && a.until_us == b.until_us;
}

// A fault that only some of the runs had says which.
std::string fault_label(const SavedFault& fault, Runs runs) {
  std::string owners;
  size_t count = 0;
  for (const SavedRun& run : runs) {
    const auto same = [&](const SavedFault& other) { return is_same(fault, other); };
    if (std::any_of(run.faults.begin(), run.faults.end(), same))
      owners += (count++ == 0 ? "" : ", ") + run.label;
  }
  return count == runs.size() ? fault.description
                              : fmt::format("{} ({})", fault.description, printable_name(owners));
}

std::vector<SavedFault> distinct_faults(Runs runs) {
  std::vector<SavedFault> faults;
  for (const SavedRun& run : runs) {
    for (const SavedFault& fault : run.faults) {
      const auto same = [&](const SavedFault& other) { return is_same(fault, other); };
      if (faults.size() <= kMostMarks && std::none_of(faults.begin(), faults.end(), same))
        faults.push_back(fault);
    }
  }
  return faults;
}

double longest_run_us(Runs runs) {
  double longest = 0;
  for (const SavedRun& run : runs) longest = std::max(longest, run.finish_us);
  return longest;
}

// A run that waits for a timeout, or for its duration, would squeeze all that happened into a corner.
double time_shown_us(Runs runs) {
  double last_delivery = 0;
  for (const SavedRun& run : runs) {
    for (const Interval& interval : run.timeline)
      if (interval.bytes > 0) last_delivery = std::max(last_delivery, interval.end_us);
  }
  const double longest = longest_run_us(runs);
  return last_delivery > 0 && last_delivery < longest / 3 ? 1.25 * last_delivery : longest;
}

}  // namespace

double per_microsecond(double amount, const Interval& interval) {
  return interval.end_us > interval.start_us ? amount / (interval.end_us - interval.start_us) : 0;
}

std::vector<Point> over_time(const SavedRun& run, const std::function<double(const Interval&)>& value_of) {
  std::vector<Point> points;
  for (const Interval& interval : run.timeline) points.push_back({interval.start_us, value_of(interval)});
  if (!points.empty()) points.push_back({run.finish_us, points.back().y});
  return points;
}

Chart time_chart(std::string title, std::string y, std::vector<Series> series, Runs marked, Runs runs) {
  const double end = time_shown_us(runs);
  for (Series& line : series) {
    if (std::erase_if(line.points, [end](const Point& point) { return point.x > end; }) > 0 &&
        !line.points.empty())
      line.points.push_back({end, line.points.back().y});
  }
  Chart chart{.title = std::move(title),
              .kind = Chart::Kind::steps,
              .x = {.title = "time", .min = 0, .max = end},
              .y = {std::move(y)},
              .series = std::move(series),
              .wide = false};
  const std::vector<SavedFault> faults = distinct_faults(marked);
  for (size_t at = 0; at < std::min(faults.size(), kMostMarks); ++at)
    chart.marks.push_back({.at = faults[at].at_us, .until = faults[at].until_us});
  fit_x_unit(chart, time_unit);
  return chart;
}

std::vector<Series> line_for_each(Runs runs,
                                  const std::function<std::vector<Point>(const SavedRun&)>& points_of) {
  std::vector<Series> lines;
  for (size_t index = 0; index < runs.size(); ++index) {
    std::vector<Point> points = points_of(runs[index]);
    if (!points.empty())
      lines.push_back({runs.size() > 1 ? runs[index].label : "", std::move(points), index});
  }
  return lines;
}

void explain_time_axis(Chart& chart, Runs runs) {
  if (time_shown_us(runs) < longest_run_us(runs))
    chart.caption += fmt::format(" None arrived later, though the simulation went on until {}.",
                                 time_text(longest_run_us(runs)));
  const std::vector<SavedFault> faults = distinct_faults(runs);
  for (size_t at = 0; at < chart.marks.size(); ++at) chart.marks[at].label = fault_label(faults[at], runs);
  if (faults.empty()) return;
  chart.caption += " A red line marks the start of a fault, and a band runs to its repair.";
  if (faults.size() > kMostMarks) chart.caption += fmt::format(" Only the first {} are marked.", kMostMarks);
}

}  // namespace mrc::report
