#include "fabric/mapper/findings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/units.hpp"
#include "base/text/table.hpp"
#include "base/text/words.hpp"

namespace mrc::mapper {
namespace {

constexpr size_t kMostInSentence = 3;
constexpr size_t kMostInTable = 40;

const char* kind_of(const fabric::Element& element) {
  using enum fabric::Element::Kind;
  switch (element.kind) {
    case all: return "fabric";
    case plane: return "plane";
    case nic: return "NIC";
    case node: return element.node.tier == fabric::Tier::nic ? "NIC link" : "switch";
    case optic: return "transceiver";
    case bundle:
    case member: break;
  }
  return "fabric link";
}

}  // namespace

std::string condition_of(const Suspect& suspect) {
  return suspect.is_dead() ? "dead" : "loses " + format_percent(suspect.loss);
}

std::string verdict_of(std::span<const Suspect> suspects, const Totals& totals) {
  if (suspects.empty()) {
    if (totals.probes == 0) return "The mapper had no time for a round of probes.";
    return fmt::format("The mapper suspects nothing; {} of {} went missing{}.",
                       totals.lost == 0 ? "none" : format_count(totals.lost), counted(totals.probes, "probe"),
                       totals.unplaced == 0 ? "" : ", and only a longer run could tell where");
  }
  std::string list;
  for (size_t at = 0; at < std::min(suspects.size(), kMostInSentence); ++at) {
    if (at > 0) list += at + 1 == suspects.size() ? " and " : ", ";
    list += fmt::format("{} ({})", to_string(suspects[at].where), condition_of(suspects[at]));
  }
  if (suspects.size() > kMostInSentence)
    list += fmt::format(" and {} more", format_count(suspects.size() - kMostInSentence));
  return fmt::format("The mapper suspects {}.", list);
}

std::string table_of(std::span<const Suspect> suspects, std::span<const Suspect> lifted) {
  std::vector<std::vector<std::string>> rows{{"suspect", "kind", "condition", "probes lost", "named at"}};
  if (!lifted.empty()) rows.front().emplace_back("lifted at");
  for (const std::span<const Suspect> list : {suspects, lifted}) {
    for (const Suspect& each : list.first(std::min(list.size(), kMostInTable + 1 - rows.size()))) {
      rows.push_back({to_string(each.where), kind_of(each.where), condition_of(each), format_count(each.lost),
                      format_duration(each.named)});
      if (!lifted.empty()) rows.back().push_back(each.lifted == kNever ? "-" : format_duration(each.lifted));
    }
  }
  if (rows.size() == 1) return {};
  const size_t left_out = suspects.size() + lifted.size() + 1 - rows.size();
  return format_table(rows, 3) +
         (left_out > 0 ? fmt::format("and {} more, which --json lists\n", format_count(left_out)) : "");
}

Json to_json(const Suspect& suspect) {
  Json standing = Json::object({{"where", to_string(suspect.where)},
                                {"kind", kind_of(suspect.where)},
                                {"dead", suspect.is_dead()},
                                {"loss", suspect.loss},
                                {"probes_lost", suspect.lost},
                                {"evidence", suspect.evidence},
                                {"named_us", to_seconds(suspect.named) * 1e6}});
  if (suspect.lifted == kNever) return standing;
  return standing.with(
      Json::object({{"lifted_us", to_seconds(suspect.lifted) * 1e6}, {"repaired", suspect.repaired}}));
}

Json to_json(std::span<const Suspect> suspects) {
  std::vector<Json> list;
  list.reserve(suspects.size());
  for (const Suspect& suspect : suspects) list.push_back(to_json(suspect));
  return list;
}

Json to_json(const Totals& totals) {
  return Json::object({{"rounds", totals.rounds},
                       {"probes", totals.probes},
                       {"probes_lost", totals.lost},
                       {"probes_unplaced", totals.unplaced},
                       {"probes_set_aside", totals.set_aside}});
}

}  // namespace mrc::mapper
