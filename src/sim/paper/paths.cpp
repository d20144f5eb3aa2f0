// Figures 12 to 14 and 19: how one QP chooses among a few paths.

#include <algorithm>

#include "sim/paper/charts.hpp"
#include "sim/paper/experiment.hpp"
#include "sim/paper/measures.hpp"

namespace mrc::paper {
namespace {

Findings assess_lossy_ev(const Runs& runs) {
  const std::vector<Run>& seeds = runs.all("");
  const Run& run = *std::max_element(seeds.begin(), seeds.end(), [](const Run& a, const Run& b) {
    return a.results.packets.retransmitted < b.results.packets.retransmitted;
  });
  const Period lossy = during(run, 0);
  const auto& events = run.results.path_events;
  const auto retired =
      std::find_if(events.begin(), events.end(), [](const results::PathEvent& event) { return !event.good; });
  const double retired_after_us = retired == events.end() ? NAN : to_microseconds(retired->time - lossy.from);

  // Left in use, one EV in 16 would lose a fifth of its packets.
  const results::Packets& packets = run.results.packets;
  const double lossy_share = 1 - to_microseconds(lossy.from) / to_microseconds(run.results.finish);
  const double unavoided = static_cast<double>(packets.data) * lossy_share / run.scenario->transport.mrc.evs *
                           run.scenario->fabric.faults.front().loss;
  return {{{"time until the EV is out of use", "at once", retired_after_us, "us",
            at_most(100, "the paper gives tens of microseconds to bypass a path")},
           {"losses, of those had it stayed in use", "it stays idle",
            percent(static_cast<double>(packets.retransmitted), unavoided), "%",
            at_most(10, "probes may bring a lossy path back for a moment")},
           {"rate while the path is lossy", "line rate holds", rate_kept(run, lossy), "%", hardly_lower()}},
          {rate_chart(run)}};
}

Findings assess_ecn_move(const Runs& runs) {
  const Run& run = runs.first("steering");
  const Time joins = run.scenario->traffic[1].start;
  const double peak = mean_rate(run, {run.results.series.interval, joins}, 0);
  const auto kept = [&](const Run& of, size_t traffic) {
    return percent(mean_rate(of, {joins + 1ms}, traffic), peak);
  };
  const Tolerance near_peak = at_least(90, "\"near\" is taken as within a tenth");
  const std::string caveat = "A guess: the free flow keeps sending a part of its packets on the busy path.";
  return {{{"free flow, of its rate alone", "near peak", kept(run, 0), "%", near_peak, caveat},
           {"pinned flow, of that rate", "near peak", kept(run, 1), "%", near_peak, caveat},
           {"pinned flow, if marks do not steer", "not given", kept(runs.first("no steering"), 1), "%"}},
          {chart_over_time("Goodput", "Gb/s",
                           {rate_series("free flow", run, 0), rate_series("pinned flow", run, 1)}, run)}};
}

Findings assess_few_uplinks(const Runs& runs) {
  const Run& fast = runs.first("400 Gb/s");
  const Run& slow = runs.first("100 Gb/s");
  const Run& together = runs.first("two together");
  return {
      {{"400 Gb/s uplinks: rate with one left", "no visible change", rate_kept(fast, during(fast, 2)), "%",
        hardly_lower()},
       {"100 Gb/s uplinks: worst rate, of capacity", "follows capacity", worst_settled_rate(slow, 4, 2ms),
        "%", hardly_lower()},
       {"the same, when two fail together", "follows capacity", worst_settled_rate(together, 4, 2ms), "%",
        hardly_lower()}},
      {chart_over_time("Goodput as uplinks fail in turn", "Gb/s",
                       {rate_series("400 Gb/s uplinks", fast), rate_series("100 Gb/s uplinks", slow)}, fast),
       rate_chart(together, "Goodput as two uplinks of 100 Gb/s fail together")}};
}

}  // namespace

std::vector<Experiment> path_experiments() {
  const Overrides slow{"fabric.uplink_rate=100Gb/s"};
  const Overrides two_together{"fault=unset",
                               "fault.0.where=p0.leaf0-spine0",
                               "fault.1.where=p0.leaf0-spine1",
                               "fault.kind=down",
                               "fault.at=2ms",
                               "fault.until=6ms",
                               "duration=10ms"};
  return {
      {.name = "lossy-ev",
       .source = "Figs. 12, 13",
       .title = "A lossy EV is replaced",
       .length = Length::quick,
       .assumptions = "The loss is on a link that one EV of a QP crosses, and acknowledgements suffer it "
                      "too. Of four seeds, the one that loses most is reported.",
       .variants = {{.seeds = 4}},
       .assess = assess_lossy_ev},
      {.name = "ecn-move",
       .source = "Fig. 14",
       .title = "ECN moves a flow",
       .length = Length::quick,
       .assumptions = "The free flow starts on both of its EVs, where the paper's starts on one. Each NIC "
                      "has one link of 100 Gb/s.",
       .variants = {{"steering"}, {"no steering", {"transport.ecn_steering=false"}}},
       .assess = assess_ecn_move},
      {.name = "few-uplinks",
       .source = "Fig. 19",
       .title = "Three of four uplinks fail",
       .length = Length::quick,
       .assumptions = "Links change 2 ms apart, and the rate counts as settled after half of that.",
       .variants = {{"400 Gb/s"}, {"100 Gb/s", slow}, {"two together", joined(slow, two_together)}},
       .assess = assess_few_uplinks},
  };
}

}  // namespace mrc::paper
