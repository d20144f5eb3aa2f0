#include "tools/perf/collective_report.hpp"

#include <fmt/core.h>

#include <array>

#include "base/core/time.hpp"
#include "base/text/table.hpp"

namespace mrc::perf {
namespace {

std::array<std::string, 4> timing_cells(const std::optional<Timing>& timing) {
  if (!timing) return {"N/A", "N/A", "N/A", "N/A"};
  return {fmt::format("{:.1f}", to_seconds(timing->time) * 1e6),
          fmt::format("{:.3f}", timing->algorithm_bytes_per_second / 1e9),
          fmt::format("{:.3f}", timing->bus_bytes_per_second / 1e9), std::to_string(timing->wrong)};
}

Json timing_json(const std::optional<Timing>& timing) {
  if (!timing) return {};
  return Json::object({{"time_us", static_cast<double>(timing->time.count()) / 1e3},
                       {"algbw_gbytes_per_s", timing->algorithm_bytes_per_second / 1e9},
                       {"busbw_gbytes_per_s", timing->bus_bytes_per_second / 1e9},
                       {"wrong", timing->wrong}});
}

}  // namespace

CollectiveReport::CollectiveReport(std::string_view name, const CollectivePlan& plan,
                                   const CollectiveResult& result)
    : name_(name),
      type_(group::kTypeNames[static_cast<size_t>(plan.type)]),
      reduction_(plan.reduces() ? group::kReductionNames[static_cast<size_t>(plan.reduction)] : "none"),
      root_(plan.has_root() ? static_cast<int>(plan.root) : -1),
      plan_(plan),
      result_(result) {
  unsigned timings = 0;
  for (const CollectiveRow& row : result.rows) {
    for (const std::optional<Timing>& timing : {row.out_of_place, row.in_place}) {
      if (!timing) continue;
      wrong_ += timing->wrong;
      mean_bus_rate_ += (timing->bus_bytes_per_second - mean_bus_rate_) / ++timings;
    }
  }
}

std::string CollectiveReport::fault() const {
  return wrong_ != 0 ? fmt::format("{} elements of the results are wrong", wrong_) : result_.failure;
}

// Every line but the figures begins with '#', as readers of nccl-tests' output expect.
std::string CollectiveReport::text() const {
  std::vector<std::vector<std::string>> rows{
      {"#", "", "", "", "", "", "out-of-place", "", "", "", "in-place", "", "", ""},
      {"#", "size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong", "time", "algbw",
       "busbw", "#wrong"},
      {"#", "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)", "(GB/s)", ""}};
  for (const CollectiveRow& row : result_.rows) {
    rows.push_back(
        {"", std::to_string(row.size), std::to_string(row.count), type_, reduction_, std::to_string(root_)});
    for (const std::optional<Timing>& timing : {row.out_of_place, row.in_place})
      for (const std::string& cell : timing_cells(timing)) rows.back().push_back(cell);
  }
  const size_t planes = result_.device.planes.size();
  return fmt::format(
      "# {} on {} rank{} and {} plane{}; {} iterations after {} to warm up\n#\n{}"
      "# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:.4g}\n",
      name_, result_.ranks, result_.ranks == 1 ? "" : "s", planes, planes == 1 ? "" : "s", plan_.iterations,
      plan_.warm_up, format_table(rows, 1), wrong_, wrong_ == 0 ? "OK" : "FAILED", mean_bus_rate_ / 1e9);
}

Json CollectiveReport::json() const {
  std::vector<Json> rows;
  rows.reserve(result_.rows.size());
  for (const CollectiveRow& row : result_.rows) {
    rows.push_back(Json::object({{"size", row.size},
                                 {"count", row.count},
                                 {"out_of_place", timing_json(row.out_of_place)},
                                 {"in_place", timing_json(row.in_place)}}));
  }
  std::vector<Json> planes;
  planes.reserve(result_.device.planes.size());
  for (const PlaneStatistics& plane : result_.device.planes) {
    planes.push_back(Json::object({{"address", plane.address},
                                   {"sent_bytes", plane.sent_bytes},
                                   {"received_bytes", plane.received_bytes},
                                   {"lost", plane.lost}}));
  }
  return Json::object({{"collective", name_},
                       {"ranks", result_.ranks},
                       {"type", type_},
                       {"redop", reduction_},
                       {"root", root_},
                       {"iterations", plan_.iterations},
                       {"intact", wrong_ == 0},
                       {"encrypted", result_.device.decrypted != 0},
                       {"mean_busbw_gbytes_per_s", mean_bus_rate_ / 1e9},
                       {"sizes", rows},
                       {"planes", planes}});
}

}  // namespace mrc::perf
