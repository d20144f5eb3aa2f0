// What is said of the design as a whole: utilisation, two tiers against three, and the cost of failures.

#include <fmt/core.h>

#include <algorithm>

#include "sim/paper/charts.hpp"
#include "sim/paper/experiment.hpp"
#include "sim/paper/measures.hpp"

namespace mrc::paper {
namespace {

constexpr const char* kRoceOnPlanes = "RoCE on 8 planes, 8 QPs";

std::vector<Variant> utilisation_variants() {
  std::vector<Variant> variants{{"MRC", {}, 3}};
  for (const unsigned qps : {1, 16}) add_tries(variants, {roce_label(qps), roce_at(800, qps), 3});
  add_tries(variants, {kRoceOnPlanes, {"transport.kind=roce", "transport.qps=8"}});
  return variants;
}

Findings assess_utilisation(const Runs& runs) {
  const auto used = [](const Run& run) { return percent(mean_flow_rate(run), 800); };
  const Score mrc = runs.score("MRC", used);
  const Score one = runs.best_try(roce_label(1), used);
  const Score sixteen = runs.best_try(roce_label(16), used);
  const Score planes = runs.best_try(kRoceOnPlanes, used);
  const Tolerance quoted{60, 70, "the quoted range"};
  const std::string caveat =
      "The quoted range names no workload and no number of QPs, and lies between our figures for 1 and 16. "
      "With 2 and 4 QPs, one seed under PFC alone has 54% and 70%.";
  return {{{"MRC, every NIC at once", "96%", mrc.mean, "%",
            within(0.02, 96, "headers leave 96%, and acknowledgements take a little more"),
            "The paper's 96% is for one pair of NICs on an idle fabric. A guess: in a full one, "
            "acknowledgements and uneven paths take their part."},
           {"RoCE, 1 QP", "60 to 70%", one.mean, "%", quoted, caveat},
           {"RoCE, 16 QPs", "60 to 70%", sixteen.mean, "%", quoted, caveat},
           {kRoceOnPlanes, "not given", planes.mean, "%"}},
          {score_chart("Goodput as a share of 800 Gb/s", "%", {mrc, one, sixteen, planes})}};
}

constexpr std::array<const char*, 2> kDesigns{"2 tiers, 8 x 100", "3 tiers, 1 x 800"};

std::vector<Variant> tier_variants() {
  const Overrides three_tiers{"fabric.tiers=3", "fabric.planes=1", "fabric.link_rate=800Gb/s",
                              "fabric.nics_per_leaf=32"};
  const Overrides one_flow{"traffic=unset", "traffic.0.pattern=pair", "traffic.0.from=0",
                           "traffic.0.to=2047"};
  const std::vector<Variant> cases{
      {"permutation"},
      {"small write", joined(one_flow, {"traffic.size=2"})},
      {"one flow", joined(one_flow, {"traffic.size=50MB"})},
      {"NIC link down",
       joined(one_flow, {"traffic.size=50MB", "fault.where=nic0.p0", "fault.kind=down", "fault.at=10us"})}};
  std::vector<Variant> variants;
  for (const Variant& each : cases) {
    variants.push_back({fmt::format("{}: {}", kDesigns[0], each.label), each.overrides});
    variants.push_back({fmt::format("{}: {}", kDesigns[1], each.label), joined(three_tiers, each.overrides)});
  }
  return variants;
}

Findings assess_tiers(const Runs& runs) {
  const auto run = [&](size_t design, const char* label) -> const Run& {
    return runs.first(fmt::format("{}: {}", kDesigns[design], label));
  };
  const auto finish_us = [&](size_t design, const char* label) {
    return to_microseconds(run(design, label).results.finish);
  };
  // In units of the NIC's rate, for each NIC.
  const auto links = [&](size_t design) {
    const fabric::Topology& topology = run(design, "one flow").scenario->fabric.topology;
    return static_cast<double>(topology.link_count()) / topology.planes() / topology.nics();
  };
  const auto switch_ports = [&](size_t design) { return 2 * links(design) - 1; };
  const auto lost_with_a_link = [&](size_t design) {
    if (!run(design, "NIC link down").results.complete) return 100.0;
    return 100 - percent(finish_us(design, "one flow"), finish_us(design, "NIC link down"));
  };
  const auto times = [&](size_t design) {
    return bars(kDesigns[design], {finish_us(design, "small write"), finish_us(design, "permutation")});
  };
  const char* counted_here = "counted from the wiring";
  return {{as_assumed({"switch capacity, two tiers over three", "3/5", switch_ports(0) / switch_ports(1), "x",
                       within(0.01, 0.6, counted_here)}),
           as_assumed({"optics, two tiers over three", "2/3", links(0) / links(1), "x",
                       within(0.01, 2.0 / 3, counted_here)}),
           {"a far small write's time, two over three", "3 switches against 5",
            finish_us(0, "small write") / finish_us(1, "small write"), "x",
            Tolerance{0.6, 0.75, "between the ratio of the switches and a little over that of the links"}},
           {"a 2 MB permutation's time, two over three", "not given",
            finish_us(0, "permutation") / finish_us(1, "permutation"), "x"},
           {"cost of a NIC's link, two tiers", "12%", lost_with_a_link(0), "%",
            Tolerance{10, 15, "an eighth, and a moment to recover"}},
           {"cost of a NIC's link, three tiers", "the whole NIC", lost_with_a_link(1), "%",
            Tolerance{100, 100, "the flow fails"}}},
          {bar_chart("Time to complete", "µs", {"a small write", "a permutation of 2 MB"},
                     {times(0), times(1)})}};
}

std::vector<Variant> failure_cases() {
  const auto fault = [](const std::string& where, const std::string& kind) {
    return Overrides{"fault.where=" + where, "fault.kind=" + kind,
                     "fault.at=1100us"};  // in the first all-reduce
  };
  return {{"no fault"},
          {"an uplink goes down", fault("p0.leaf0-spine3", "down")},
          {"a spine reboots", joined(fault("p0.spine3", "reboot"), {"fault.until=3100us"})},
          {"1% of packets are lost", joined(fault("all", "loss"), {"fault.loss=1%"})},
          {"a spine silently drops all", fault("p0.spine3", "silent")},
          {"a NIC's link goes down", fault("nic5.p0", "down")}};
}

std::vector<Variant> failure_variants() {
  constexpr unsigned kSeeds = 2;
  std::vector<Variant> variants;
  for (const Variant& each : failure_cases()) {
    variants.push_back({each.label + ", MRC", each.overrides, kSeeds});
    add_tries(variants, {each.label + ", RoCE", joined(roce_at(800, 16), each.overrides), kSeeds});
  }
  return variants;
}

Findings assess_failures(const Runs& runs) {
  const auto pace = [](const Run& run) {
    return run.results.complete && !job_of(run).death ? 1 / mean_step_us(run) : 0;
  };
  const double healthy = runs.score("no fault, MRC", pace).mean;
  const auto kept = [&](const Run& run) { return percent(pace(run), healthy); };
  report::Chart chart =
      bar_chart("Training throughput", "% of healthy MRC", {}, {{.name = "MRC"}, {.name = "RoCE"}});
  chart.caption = "A job that died has no bar. Whiskers span the seeds.";
  std::vector<Claim> claims;
  for (const Variant& each : failure_cases()) {
    const auto position = static_cast<double>(chart.categories.size());
    chart.categories.push_back(each.label);
    const std::array<Score, 2> scores{runs.score(each.label + ", MRC", kept),
                                      runs.best_try(each.label + ", RoCE", kept)};
    for (size_t side = 0; side < scores.size(); ++side) {
      chart.series[side].points.push_back(point_of(position, scores[side]));
      claims.push_back({each.label + ": " + chart.series[side].name, "not given", scores[side].mean, "%"});
    }
  }
  return {claims, {chart}};
}

}  // namespace

std::vector<Experiment> design_experiments() {
  return {
      {.name = "utilisation",
       .source = "as quoted",
       .title = "96% against 60-70%",
       .assumptions = "The comparison is widely quoted, and is not one of the paper's experiments. It is "
                      "read as the goodput of a permutation of 32 NICs across the spines, for 2 ms. There "
                      "are three seeds, and one for RoCE on 8 planes.",
       .variants = utilisation_variants(),
       .assess = assess_utilisation},
      {.name = "tiers",
       .source = "Fig. 1",
       .title = "Two tiers of 8 x 100 against three of 1 x 800",
       .assumptions = "2,048 NICs on switches of 51.2 Tb/s, with MRC on both fabrics. Switches are counted "
                      "by the ports in use, and optics as modules of 800 Gb/s.",
       .variants = tier_variants(),
       .assess = assess_tiers},
      {.name = "failures",
       .source = "ours",
       .title = "What failures cost a training job",
       .assumptions =
           "Steps a second, as a percentage of healthy MRC's; 0 means that the job died. 32 ranks make three "
           "steps of 1 ms of computing and an all-reduce, and the fault strikes in the first, so a passing "
           "one weighs far more than in a long job. RoCE has 16 QPs and reroutes in 1 ms. Its one plane has "
           "an eighth of the links and switches, so each carries eight times as much. There are two seeds.",
       .variants = failure_variants(),
       .assess = assess_failures},
  };
}

}  // namespace mrc::paper
