#include "tools/map/report.hpp"

#include <fmt/core.h>

#include "base/core/units.hpp"
#include "base/text/words.hpp"
#include "fabric/mapper/findings.hpp"

namespace mrc::map {

std::string findings_text(const Findings& findings, const Site& site) {
  const std::string table = table_of(findings.suspects, findings.lifted);
  const mapper::Totals& totals = findings.totals;
  return fmt::format("{}\n{}\n{} over {} of {} in {}: {} lost{}\n", verdict_of(findings.suspects, totals),
                     table.empty() ? "" : '\n' + table, counted(totals.probes, "probe"),
                     format_count(findings.links_covered), counted(site.fabric.topology.link_count(), "link"),
                     format_duration(findings.elapsed), format_count(totals.lost),
                     totals.set_aside == 0
                         ? ""
                         : fmt::format(", {} set aside for congestion", format_count(totals.set_aside)));
}

Json findings_json(const Findings& findings, const Site& site) {
  const Json work = Json::object({{"round_us", to_seconds(findings.round_time) * 1e6},
                                  {"lifted", mapper::to_json(findings.lifted)},
                                  {"agents", site.nics.size()},
                                  {"links", site.fabric.topology.link_count()},
                                  {"links_covered", findings.links_covered},
                                  {"seconds", to_seconds(findings.elapsed)}});
  return Json::object({{"suspects", mapper::to_json(findings.suspects)},
                       {"denied", std::vector<Json>(findings.denied.begin(), findings.denied.end())},
                       {"mapper", mapper::to_json(findings.totals).with(work)}});
}

}  // namespace mrc::map
