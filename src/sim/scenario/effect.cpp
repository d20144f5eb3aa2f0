#include "sim/scenario/effect.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text/enabled_tables.hpp"
#include "sim/scenario/job_reader.hpp"

namespace mrc::scenario {
namespace {

bool is_among(std::string_view key, Setting::Words keys) {
  return std::find(keys.begin(), keys.end(), key) != keys.end();
}

bool is_roce(const Scenario& scenario) { return scenario.transport.kind == TransportKind::roce; }

constexpr const char* kIgnoredByRoce = "RoCE ignores this key";

std::string why_not_in_traffic(std::string_view key, size_t position, const Scenario& scenario) {
  if (key == "through" && is_roce(scenario)) return kIgnoredByRoce;
  const auto traffic = std::partition_point(scenario.traffic.begin(), scenario.traffic.end(),
                                            [&](const Traffic& each) { return each.position < position; });
  if (const auto* job = std::get_if<Training>(&traffic->work)) {
    for (const IdleKey& idle : idle_keys(*job))
      if (idle.key == key) return fmt::format("it has no effect while {} is 1", idle.degree);
  }
  return {};
}

// An effect on one of its tables is enough.
std::string why_not_in_tables(const Change& change, const Setting& top, const Scenario& scenario) {
  const std::string& key = change.path.back();
  if (change.tables.empty() || key == "enabled") return {};
  const std::vector<Setting> tables = top.all(change.path[0]);
  std::string cause;
  for (const size_t position : change.tables) {
    if (!is_enabled(tables[position])) {
      cause = "its table has been removed";
      continue;
    }
    cause = change.path[0] == "traffic" ? why_not_in_traffic(key, position, scenario) : "";
    if (cause.empty()) break;
  }
  return cause;
}

}  // namespace

std::string why_no_effect(const Change& change, const Setting& top, const Scenario& scenario) {
  if (change.removes || change.path.size() < 2) return change.missing;
  const std::string& table = change.path[0];
  const std::string& key = change.path[1];
  if (table == "transport" && key == "roce")
    return is_roce(scenario) ? "" : "MRC ignores this key; add --set transport.kind=roce";
  if (table == "transport" && is_roce(scenario) && !is_among(key, {"kind", "qps", "timeout"}))
    return kIgnoredByRoce;
  if (table == "fabric" && is_roce(scenario) &&
      is_among(key,
               {"forwarding", "routing_header", "trimming", "ecn_on_last_hop", "control_buffer", "dscp"}))
    return kIgnoredByRoce;
  if (table == "mapper" && is_roce(scenario)) return "the mapper needs source routing, which RoCE lacks";
  if (table == "mapper" && key != "enabled" && !scenario.mapper)
    return "the mapper is off; add --set mapper.enabled=true";
  return why_not_in_tables(change, top, scenario);
}

}  // namespace mrc::scenario
