#include <fmt/core.h>

#include <algorithm>

#include "base/core/units.hpp"
#include "base/text/table.hpp"
#include "base/text/words.hpp"
#include "fabric/plan/proposal.hpp"

namespace mrc::plan {
namespace {

using Rows = std::vector<std::vector<std::string>>;

struct PerNic {
  double switches;
  double optics;
  double cost;
  double watts;

  PerNic(const Design& design, const UnitCosts& units)
      : switches(static_cast<double>(design.switches()) / design.request.nics),
        optics(static_cast<double>(design.optics()) / design.request.nics),
        cost(units.cost(design) / design.request.nics),
        watts(units.watts(design) / design.request.nics) {}
};

std::string ratio_text(double ours, double theirs) {
  return theirs > 0 ? fmt::format("{:.3g}", ours / theirs) : "-";
}

std::string tiers_text(const Design& design) {
  Rows rows{{"tier", "switches", "in a plane", "ports down", "ports up", "links to each below"}};
  for (size_t at = 0; at < design.levels.size(); ++at) {
    const Level& level = design.levels[at];
    rows.push_back({fmt::format("{} (T{})", tier_name(at), at),
                    format_count(level.switches() * design.request.planes), format_count(level.switches()),
                    format_count(level.downlinks()), format_count(level.uplinks),
                    format_count(level.bundle)});
  }
  return format_table(rows, 1);
}

std::string failures_text(const Design& design) {
  Rows rows{{"one failed", "NICs affected", "they lose, in its plane", "over all planes"}};
  for (const FailureCost& cost : design.failure_costs())
    rows.push_back(
        {cost.part, format_count(cost.nics), format_percent(cost.in_plane), format_percent(cost.overall)});
  return format_table(rows, 1);
}

// Labels and values.
std::vector<std::pair<std::string_view, std::string>> column_of(const Design& design,
                                                                const Proposal& proposal) {
  const Request& request = design.request;
  const PerNic each(design, proposal.units);
  const PerNic ours(proposal.design, proposal.units);
  const uint32_t uplinks = design.levels.front().uplinks;
  return {{"planes", fmt::format("{} x {}", request.planes, format_rate(request.link_rate()))},
          {"NICs", format_count(request.nics)},
          {"ports on a switch", format_count(design.radix)},
          {"tiers", format_count(design.tiers())},
          {"switches", format_count(design.switches())},
          {"links", format_count(design.links())},
          {"optics", format_count(design.optics())},
          {"switch hops", format_count(design.switch_hops())},
          {"paths", format_count(design.paths())},
          {"oversubscription", fmt::format("{:.3g}:1", design.oversubscription())},
          {"bisection, Tb/s", format_money(design.bisection() / 1e12)},
          {"a NIC's link is", format_percent(1.0 / request.planes)},
          {"a leaf's uplink is", uplinks == 0 ? "-" : format_percent(1.0 / uplinks)},
          {"cost", format_money(proposal.units.cost(design))},
          {"power, kW", format_money(proposal.units.watts(design) / 1e3)},
          {"cost per NIC", format_money(each.cost)},
          {"watts per NIC", format_money(each.watts)},
          {"per NIC, plan / this:", ""},
          {"  switches", ratio_text(ours.switches, each.switches)},
          {"  optics", ratio_text(ours.optics, each.optics)},
          {"  cost", ratio_text(ours.cost, each.cost)},
          {"  power", ratio_text(ours.watts, each.watts)}};
}

std::string comparison_text(const Proposal& proposal) {
  Rows rows{{"", "the plan"}};
  for (const auto& [label, value] : column_of(proposal.design, proposal))
    rows.push_back({std::string(label), value});
  for (const Design& design : proposal.alternatives) {
    rows[0].emplace_back(design.request.nics == proposal.design.request.nics ? "" : "fewer NICs");
    size_t row = 0;
    for (const auto& cell : column_of(design, proposal)) rows[++row].push_back(cell.second);
  }
  if (proposal.alternatives.empty())
    rows.erase(std::find_if(rows.begin(), rows.end(), [](const auto& row) { return row[1].empty(); }),
               rows.end());
  return format_table(rows, 1);
}

std::string notes_text(const Proposal& proposal) {
  const UnitCosts& units = proposal.units;
  std::string text = fmt::format(
      "A switch costs {} and draws {} W; an optic ({}) costs {} and draws {} W; a cable costs {}.\n",
      format_money(units.switch_price), format_money(units.switch_watts),
      format_rate(proposal.design.request.nic_rate), format_money(units.optic_price),
      format_money(units.optic_watts), format_money(units.cable_price));
  if (proposal.has_placeholders) text += "Figures that you did not give are placeholders; see --help.\n";
  if (proposal.spared_by_wider_bundles > 0) {
    text +=
        fmt::format("Two switches share at most {} links here. With no such limit, {} switches would do.\n",
                    proposal.design.request.max_bundle,
                    format_count(proposal.design.switches() - proposal.spared_by_wider_bundles));
  }
  for (const Proposal::Refusal& refusal : proposal.impossible)
    text += fmt::format("Not possible with {}: {}.\n", counted(refusal.planes, "plane"), refusal.cause);
  if (!proposal.export_obstacle.empty())
    text += fmt::format("This plan cannot be exported: {}.\n", proposal.export_obstacle);
  return text;
}

Json design_json(const Design& design, const UnitCosts& units) {
  const Request& request = design.request;
  std::vector<Json> levels;
  levels.reserve(design.levels.size());
  for (const Level& level : design.levels) {
    levels.push_back(Json::object({{"tier", tier_name(levels.size())},
                                   {"switches", level.switches() * request.planes},
                                   {"downlinks", level.downlinks()},
                                   {"uplinks", level.uplinks},
                                   {"bundle", level.bundle}}));
  }
  std::vector<Json> failures;
  for (const FailureCost& cost : design.failure_costs()) {
    failures.push_back(Json::object({{"part", cost.part},
                                     {"nics", cost.nics},
                                     {"share_of_plane", cost.in_plane},
                                     {"share_overall", cost.overall}}));
  }
  const PerNic each(design, units);
  return Json::object({{"nics", request.nics},
                       {"planes", request.planes},
                       {"link_gbps", request.link_rate() / 1e9},
                       {"radix", design.radix},
                       {"tiers", design.tiers()},
                       {"switches", design.switches()},
                       {"links", design.links()},
                       {"optics", design.optics()},
                       {"switch_hops", design.switch_hops()},
                       {"paths", design.paths()},
                       {"oversubscription", design.oversubscription()},
                       {"bisection_gbps", design.bisection() / 1e9},
                       {"most_nics", most_nics(request, design.tiers())},
                       {"cost", units.cost(design)},
                       {"watts", units.watts(design)},
                       {"per_nic", Json::object({{"switches", each.switches},
                                                 {"optics", each.optics},
                                                 {"cost", each.cost},
                                                 {"watts", each.watts}})},
                       {"levels", levels},
                       {"failures", failures}});
}

}  // namespace

std::string proposal_text(const Proposal& proposal) {
  const Design& design = proposal.design;
  const Request& request = design.request;
  return fmt::format(
      "{} of {} on {}, with switches of {}\n{}, {} switch{}, {}, {}. {} NICs fit without another tier.\n\n"
      "{}\n{}\n{}\n{}",
      counted(request.nics, "NIC"), format_rate(request.nic_rate), counted(request.planes, "plane"),
      format_rate(request.switch_capacity), counted(design.tiers(), "tier"), format_count(design.switches()),
      design.switches() == 1 ? "" : "es", counted(design.optics(), "optic"),
      counted(design.switch_hops(), "switch hop"), format_count(most_nics(request, design.tiers())),
      tiers_text(design), failures_text(design), comparison_text(proposal), notes_text(proposal));
}

Json proposal_json(const Proposal& proposal) {
  const UnitCosts& units = proposal.units;
  std::vector<Json> alternatives;
  alternatives.reserve(proposal.alternatives.size());
  for (const Design& design : proposal.alternatives) alternatives.push_back(design_json(design, units));
  std::vector<Json> impossible;
  impossible.reserve(proposal.impossible.size());
  for (const Proposal::Refusal& refusal : proposal.impossible)
    impossible.push_back(Json::object({{"planes", refusal.planes}, {"cause", refusal.cause}}));
  return design_json(proposal.design, units)
      .with(Json::object({{"exportable", proposal.export_obstacle.empty()},
                          {"spared_by_wider_bundles", proposal.spared_by_wider_bundles},
                          {"prices", Json::object({{"switch_price", units.switch_price},
                                                   {"optic_price", units.optic_price},
                                                   {"cable_price", units.cable_price},
                                                   {"switch_watts", units.switch_watts},
                                                   {"optic_watts", units.optic_watts}})},
                          {"alternatives", alternatives},
                          {"impossible", impossible}}));
}

}  // namespace mrc::plan
