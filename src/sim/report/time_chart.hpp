#pragma once

// What the charts over time have in common.

#include <functional>
#include <string>
#include <vector>

#include "sim/report/sections.hpp"

namespace mrc::report {

double per_microsecond(double amount, const Interval& interval);

// `value_of` sees the intervals in order.
std::vector<Point> over_time(const SavedRun& run, const std::function<double(const Interval&)>& value_of);

// In the runs' colours. `points_of` gives none for a run that has nothing to show.
std::vector<Series> line_for_each(Runs runs,
                                  const std::function<std::vector<Point>(const SavedRun&)>& points_of);

// A chart with the faults of `marked` on it, and the time axis that all of `runs` share.
Chart time_chart(std::string title, std::string y, std::vector<Series> series, Runs marked, Runs runs);

// Names the faults and adds to the caption, for the first such chart on a page.
void explain_time_axis(Chart& chart, Runs runs);

}  // namespace mrc::report
