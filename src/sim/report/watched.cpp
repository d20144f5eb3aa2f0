#include "sim/report/watched.hpp"

#include <fmt/core.h>

#include <cmath>
#include <functional>

#include "base/text/words.hpp"
#include "sim/report/fields.hpp"

namespace mrc::report {
namespace {

// A column, and how the rows of one step are joined.
struct Quantity {
  const char* column;
  bool keeps_peak = false;  // otherwise the mean over time
};

void join_step(Trace::Step& step, const Trace::Step& next, const std::vector<Quantity>& quantities) {
  const double length = next.end_us - step.start_us;
  const double share = length > 0 ? (next.end_us - next.start_us) / length : 0;
  for (size_t at = 0; at < quantities.size(); ++at) {
    double& value = step.values[at];
    const double later = next.values[at];
    const bool has_both = !std::isnan(value) && !std::isnan(later);
    value = has_both && !quantities[at].keeps_peak ? std::lerp(value, later, share) : std::fmax(value, later);
  }
  step.end_us = next.end_us;
}

WatchedTable read_traces(CsvReader& csv, const std::vector<Quantity>& quantities, double step_us,
                         const std::function<std::string()>& name_in_row) {
  // More than any run writes.
  constexpr size_t kMostTraces = 1024;
  constexpr size_t kMostSteps = 1024;
  const size_t start = csv.column("start_us");
  const size_t end = csv.column("end_us");
  std::vector<size_t> columns;
  columns.reserve(quantities.size());
  for (const Quantity& quantity : quantities) columns.push_back(csv.column(quantity.column));

  WatchedTable table;
  for (; csv.next_row(); ++table.rows) {
    Trace::Step row{amount_in(csv, start), amount_in(csv, end)};
    for (const size_t column : columns)
      row.values.push_back(csv.text(column).empty() ? std::nan("") : amount_in(csv, column));
    const std::string name = printable_name(name_in_row());
    if (table.traces.empty() || table.traces.back().name != name) table.traces.push_back({name});
    if (table.traces.size() > kMostTraces)
      csv.fail(fmt::format("it has more than the limit of {} ports or flows", kMostTraces));
    std::vector<Trace::Step>& steps = table.traces.back().steps;
    if (row.end_us < row.start_us || row.start_us != (steps.empty() ? 0 : steps.back().end_us))
      csv.fail("the rows are not in order of time");
    if (!steps.empty() &&
        (steps.back().end_us - steps.back().start_us < step_us || steps.size() == kMostSteps)) {
      join_step(steps.back(), row, quantities);
    } else {
      steps.push_back(std::move(row));
    }
  }
  return table;
}

}  // namespace

WatchedTable read_watched_ports(const std::filesystem::path& path, double step_us) {
  CsvReader csv{path};
  const size_t link = csv.column("link");
  const size_t from = csv.column("from");
  const size_t to = csv.column("to");
  return read_traces(csv, {{"queue_bytes", true}, {"rate_gbps"}}, step_us, [&] {
    const std::string_view name = csv.text(link);
    const std::string_view member = name.substr(std::min(name.find(".link"), name.size()));
    return fmt::format("{} → {}{}", csv.text(from), csv.text(to), member);
  });
}

WatchedTable read_watched_flows(const std::filesystem::path& path, double step_us) {
  CsvReader csv{path};
  const size_t flow = csv.column("flow");
  const size_t from = csv.column("from");
  const size_t to = csv.column("to");
  return read_traces(
      csv, {{"goodput_gbps"}, {"window_bytes"}, {"in_flight_bytes"}, {"rtt_us"}, {"rate_limit_gbps"}},
      step_us, [&] { return fmt::format("{}: {} → {}", csv.text(flow), csv.text(from), csv.text(to)); });
}

}  // namespace mrc::report
