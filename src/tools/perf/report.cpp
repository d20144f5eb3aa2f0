#include "tools/perf/report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/units.hpp"
#include "base/text/table.hpp"
#include "tools/common/plane_report.hpp"

namespace mrc::perf {
namespace {

double microseconds(Duration span) { return static_cast<double>(span.count()) / 1e3; }

Json json_of(const Flow& flow) {
  std::vector<Json> qps;
  qps.reserve(flow.writes_by_qp.size());
  for (size_t qp = 0; qp < flow.writes_by_qp.size(); ++qp) {
    qps.push_back(
        Json::object({{"writes", flow.writes_by_qp[qp]}, {"gbps", flow.bits_per_second(qp) / 1e9}}));
  }
  return Json::object({{"writes", flow.writes()},
                       {"seconds", to_seconds(flow.elapsed)},
                       {"gbps", flow.bits_per_second() / 1e9},
                       {"mpps", flow.writes_per_second() / 1e6},
                       {"fairness", flow.fairness()},
                       {"longest_pause_ms", to_seconds(flow.longest_pause) * 1e3},
                       {"qps", qps}});
}

Json json_of(const Latency& latency) {
  return Json::object({{"min", microseconds(latency.min)},
                       {"mean", microseconds(latency.mean)},
                       {"p50", microseconds(latency.p50)},
                       {"p90", microseconds(latency.p90)},
                       {"p99", microseconds(latency.p99)},
                       {"p999", microseconds(latency.p999)},
                       {"max", microseconds(latency.max)}});
}

Json json_of(const Step& step) {
  Json object = Json::object({{"size", step.forward.size},
                              {"gbps", step.bits_per_second() / 1e9},
                              {"mpps", step.writes_per_second() / 1e6},
                              {"writes", step.writes()},
                              {"bytes", step.writes() * step.forward.size},
                              {"depth", step.depth},
                              {"qps_at_once", step.qps_at_once},
                              {"burst", step.burst},
                              {"mtu", step.mtu},
                              {"intact", step.intact}});
  if (step.latency) object = object.with(Json::object({{"latency_us", json_of(*step.latency)}}));
  object = object.with(Json::object({{"forward", json_of(step.forward)}}));
  return step.reverse ? object.with(Json::object({{"reverse", json_of(*step.reverse)}})) : object;
}

// Each cell with its column's heading.
std::vector<std::pair<std::string, std::string>> cells_of(const Step& step) {
  std::vector<std::pair<std::string, std::string>> cells{{"size", format_size(step.forward.size)}};
  if (step.latency) {
    const Latency& one_way = *step.latency;
    cells.insert(cells.end(), {{"round trips", std::to_string(step.writes())},
                               {"min", format_duration(one_way.min)},
                               {"mean", format_duration(one_way.mean)},
                               {"p50", format_duration(one_way.p50)},
                               {"p90", format_duration(one_way.p90)},
                               {"p99", format_duration(one_way.p99)},
                               {"p99.9", format_duration(one_way.p999)},
                               {"max", format_duration(one_way.max)}});
  } else {
    cells.insert(cells.end(), {{"writes", std::to_string(step.writes())},
                               {"bandwidth", format_rate(step.bits_per_second())},
                               {"M writes/s", fmt::format("{:.3g}", step.writes_per_second() / 1e6)}});
    if (step.reverse) {
      cells.emplace_back("forward", format_rate(step.forward.bits_per_second()));
      cells.emplace_back("reverse", format_rate(step.reverse->bits_per_second()));
    }
    if (step.forward.writes_by_qp.size() > 1) {
      const double fairness = std::min(step.forward.fairness(), step.reverse ? step.reverse->fairness() : 1);
      cells.emplace_back("fairness", fmt::format("{:.3f}", fairness));
      cells.emplace_back("QPs at once", std::to_string(step.qps_at_once));
    }
    cells.emplace_back("depth", std::to_string(step.depth));
  }
  cells.emplace_back("burst", std::to_string(step.burst));
  cells.emplace_back("MTU", std::to_string(step.mtu));
  return cells;
}

}  // namespace

std::string result_text(const Result& result) {
  const Plan& plan = result.plan;
  std::vector<std::vector<std::string>> rows(1);
  for (const auto& [heading, cell] : cells_of(result.steps.front())) rows.front().push_back(heading);
  for (const Step& step : result.steps) {
    std::vector<std::string>& row = rows.emplace_back();
    for (const auto& [heading, cell] : cells_of(step)) row.push_back(cell);
  }
  const char* const what = plan.latency         ? "One-way latency of writes"
                           : plan.bidirectional ? "Writes in both directions"
                                                : "Writes";
  return fmt::format("{} on {} QP{}; memory {}\n\n{}\n{}", what, plan.qps, plan.qps == 1 ? "" : "s",
                     result.steps.back().intact ? "checked" : "WRONG", format_table(rows, 0),
                     tools::plane_table(result.device, result.connection));
}

std::string_view fault_in(const Result& result) {
  if (!result.steps.back().intact) return "the target memory does not hold what was written";
  return result.interrupted ? "interrupted; the figures cover the run so far" : "";
}

std::string progress_line(const Progress& progress) {
  return fmt::format("{} writes  {:.1f} of {:.1f} s  {}", format_size(progress.size),
                     to_seconds(progress.elapsed), to_seconds(progress.duration),
                     format_rate(progress.bits_per_second));
}

Json result_json(const Result& result) {
  // The step comes again so that its burst and MTU, the caller's, prevail over this end's.
  const Json last = json_of(result.steps.back());
  Json object = last.with(tools::plane_json(result.device, result.connection)).with(last);
  if (!result.plan.sweep) return object;
  std::vector<Json> steps;
  steps.reserve(result.steps.size());
  for (const Step& step : result.steps) steps.push_back(json_of(step));
  return object.with(Json::object({{"sweep", steps}}));
}

}  // namespace mrc::perf
