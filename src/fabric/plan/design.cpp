#include "fabric/plan/design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/core/units.hpp"
#include "base/text/words.hpp"
#include "fabric/model/config.hpp"

namespace mrc::plan {
namespace {

constexpr uint32_t kMaxRadix = 8192;
constexpr double kRounding = 1e-9;

constexpr uint32_t divide_up(uint32_t total, uint32_t each) { return (total + each - 1) / each; }

uint32_t uplinks_for(uint32_t downlinks, double oversubscription) {
  return std::max(static_cast<uint32_t>(std::ceil(downlinks / oversubscription - kRounding)), 1U);
}

uint32_t radix_of(const Request& request) {
  if (request.planes == 0 || request.planes > fabric::Topology::kMaxPlanes)
    throw BadInput(
        fmt::format("{} planes, but 1 to {} are possible", request.planes, fabric::Topology::kMaxPlanes));
  if (!(request.nic_rate > 0)) throw BadInput("a NIC's rate must be above 0");
  if (!(request.oversubscription >= 1 && request.oversubscription <= kMaxRadix))
    throw BadInput(fmt::format("the oversubscription must be from 1:1 to {}:1", kMaxRadix));
  const double ports = std::floor(request.switch_capacity / request.link_rate() + kRounding);
  if (!(ports >= 2 && ports <= kMaxRadix)) {
    throw BadInput(fmt::format("a switch of {} has {:.0f} port{} of {}, but 2 to {} are possible",
                               format_rate(request.switch_capacity), ports, ports == 1 ? "" : "s",
                               format_rate(request.link_rate()), kMaxRadix));
  }
  return static_cast<uint32_t>(ports);
}

// Of a switch that also needs uplinks.
uint32_t most_downlinks(uint32_t radix, double oversubscription) {
  uint32_t downlinks = radix - 1;
  while (downlinks + uplinks_for(downlinks, oversubscription) > radix) --downlinks;
  return downlinks;
}

// The fewest switches that give each one below its uplinks, in equal bundles. Equal bundles may take a
// few more uplinks than were needed.
Level top_above(Level& below, uint32_t radix, uint32_t max_bundle) {
  for (uint32_t switches = 1;; ++switches) {
    const uint32_t bundle = divide_up(below.uplinks, switches);
    if (bundle > max_bundle || bundle * below.groups > radix || below.downlinks() + switches * bundle > radix)
      continue;
    below.uplinks = switches * bundle;
    return {.width = below.width * switches, .members = below.groups, .bundle = bundle};
  }
}

// Evenly filled, which spares uplinks.
Level grouping(uint32_t members, uint32_t groups, uint64_t width, double oversubscription) {
  const uint32_t each = divide_up(members, groups);
  return {.groups = divide_up(members, each),
          .width = width,
          .members = each,
          .uplinks = uplinks_for(each, oversubscription)};
}

// The two highest tiers. A few more groups than the fewest can make for better bundles, and save switches.
std::array<Level, 2> best_top(const Level& fewest, uint32_t members, uint32_t radix, double oversubscription,
                              uint32_t max_bundle) {
  std::array<Level, 2> best;
  uint64_t least = UINT64_MAX;
  for (uint32_t groups = fewest.groups; groups <= radix && groups * fewest.width < least; ++groups) {
    Level below = grouping(members, groups, fewest.width, oversubscription);
    const Level top = top_above(below, radix, max_bundle);
    if (below.switches() + top.switches() >= least) continue;
    least = below.switches() + top.switches();
    best = {below, top};
  }
  return best;
}

uint64_t optics_of(const Level& level, uint32_t members, uint32_t links_per_optic) {
  const uint32_t below = divide_up(members * level.bundle, links_per_optic);
  if (level.uplinks == 0) return below;
  const uint32_t first_above = std::max(level.downlinks() / links_per_optic, below);
  return below + divide_up(level.downlinks() + level.uplinks, links_per_optic) - first_above;
}

}  // namespace

std::string_view tier_name(size_t level) {
  constexpr std::array<std::string_view, kMaxTiers> kNames{"leaf", "spine", "core", "super-core"};
  return kNames.at(level);
}

uint64_t most_nics(const Request& request, uint32_t tiers) {
  const uint32_t radix = radix_of(request);
  uint64_t nics = radix;
  for (uint32_t tier = 1; tier < tiers; ++tier)
    nics *= most_downlinks(radix, tier == 1 ? request.oversubscription : 1);
  return nics;
}

Design design_fabric(const Request& request) {
  if (request.nics == 0 || request.nics > kMaxNics)
    throw BadInput(fmt::format("{} NICs, but 1 to {} are possible", request.nics, format_count(kMaxNics)));
  Design design{request, radix_of(request)};
  const uint32_t radix = design.radix;
  const uint32_t tiers = std::clamp(request.max_tiers, 1U, kMaxTiers);
  if (const uint64_t most = most_nics(request, tiers); request.nics > most) {
    throw BadInput(fmt::format(
        "switches with {} ports of {} connect at most {} NICs in {}, not {}; use {}larger switches, "
        "more planes or oversubscription",
        radix, format_rate(request.link_rate()), format_count(most), counted(tiers, "tier"),
        format_count(request.nics), tiers < kMaxTiers ? "more tiers, " : ""));
  }

  std::vector<Level>& levels = design.levels;
  if (request.nics <= radix) {
    levels.push_back({.members = request.nics});
    return design;
  }
  uint32_t members = request.nics;
  uint64_t width = 1;
  for (double ratio = request.oversubscription;; ratio = 1) {
    const Level level = grouping(members, divide_up(members, most_downlinks(radix, ratio)), width, ratio);
    if (level.groups <= radix) {
      for (const Level& each : best_top(level, members, radix, ratio, request.max_bundle))
        levels.push_back(each);
      return design;
    }
    levels.push_back(level);
    members = level.groups;
    width *= level.uplinks;
  }
}

uint64_t Design::switches() const {
  uint64_t count = 0;
  for (const Level& level : levels) count += level.switches();
  return count * request.planes;
}

uint64_t Design::links() const {
  uint64_t count = request.nics;
  for (const Level& level : levels) count += level.switches() * level.uplinks;
  return count * request.planes;
}

uint64_t Design::optics() const {
  uint64_t in_plane = 0;
  uint32_t members = request.nics;
  for (const Level& level : levels) {
    const uint32_t full = level.groups - 1;
    in_plane += level.width * (full * optics_of(level, level.members, request.planes) +
                               optics_of(level, members - full * level.members, request.planes));
    members = level.groups;
  }
  return request.nics + in_plane * request.planes;
}

double Design::oversubscription() const {
  const Level& leaves = levels.front();
  return tiers() == 1 ? 1 : std::max(static_cast<double>(leaves.members) / leaves.uplinks, 1.0);
}

double Design::bisection() const {
  const uint32_t half = request.nics / 2;
  return half * request.nic_rate / oversubscription();
}

std::vector<FailureCost> Design::failure_costs() const {
  std::vector<FailureCost> costs;
  const auto add = [&](std::string part, uint32_t nics, uint64_t lost = 1, uint64_t of = 1) {
    const double share = static_cast<double>(lost) / static_cast<double>(of);
    costs.push_back({std::move(part), nics, share, share / request.planes});
  };
  add("NIC link or port", 1);
  costs.push_back({"NIC optic", 1, 1, 1});
  add("leaf optic to NICs", std::min(request.planes, levels.front().members));
  uint32_t nics = 1;
  for (size_t at = 0; at < levels.size(); ++at) {
    const Level& level = levels[at];
    nics = static_cast<uint32_t>(std::min<uint64_t>(uint64_t{nics} * level.members, request.nics));
    add(std::string(tier_name(at)), nics, 1, level.width);
    if (level.uplinks == 0) continue;
    const uint64_t uplinks = level.width * level.uplinks;
    add(fmt::format("{}-{} link", tier_name(at), tier_name(at + 1)), nics, 1, uplinks);
    add(fmt::format("{} optic to {}s", tier_name(at), tier_name(at + 1)), nics,
        std::min(request.planes, level.uplinks), uplinks);
  }
  return costs;
}

std::string scenario_text(const Design& design) {
  const Request& request = design.request;
  const std::vector<Level>& levels = design.levels;
  if (design.tiers() > 3 || (design.tiers() == 3 && request.planes > 1))
    throw BadInput("the address plan has room for two tiers, or for three on a single plane");
  std::string text = fmt::format(
      "# {} of {}, on {} of {}.\n\n[fabric]\nnics = {}\nplanes = {}\nlink_rate = \"{}Gb/s\"\n"
      "nics_per_leaf = {}\n",
      counted(request.nics, "NIC"), format_rate(request.nic_rate), counted(request.planes, "plane"),
      format_rate(request.link_rate()), request.nics, request.planes, request.link_rate() / 1e9,
      levels[0].members);
  if (design.tiers() > 1)
    text += fmt::format("uplinks = {}\nbundle = {}\n", levels[0].uplinks, levels[1].bundle);
  if (design.tiers() > 2) {
    text += fmt::format("tiers = 3\nleaves_per_pod = {}\nspine_uplinks = {}\ncore_bundle = {}\n",
                        levels[1].members, levels[1].uplinks, levels[2].bundle);
  }
  if (request.nics > 1) text += "\n[[traffic]]\npattern = \"permutation\"\nsize = \"1MiB\"\n";
  fabric::read_fabric(Setting::parse(text, "its scenario"));
  return text;
}

}  // namespace mrc::plan
