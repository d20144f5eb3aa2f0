// Figures 4 to 8: training jobs on cluster A.

#include <algorithm>
#include <set>

#include "sim/paper/charts.hpp"
#include "sim/paper/experiment.hpp"
#include "sim/paper/measures.hpp"

namespace mrc::paper {
namespace {

Claim no_qp_fails(const Run& run) {
  return {"QPs that fail", "none", static_cast<double>(run.results.qps_failed), "", none_at_all()};
}

Findings assess_start_up(const Runs& runs) {
  const Run& run = runs.only();
  const auto repairs = [](const results::Sample& sample) {
    return static_cast<double>(sample.retransmitted);
  };
  const auto& samples = run.results.series.samples;
  double late = 0;
  for (const results::Sample& sample : std::span{samples}.subspan(samples.size() * 2 / 3))
    late += repairs(sample) - static_cast<double>(sample.trimmed);
  const results::Packets& packets = run.results.packets;
  const double lost = static_cast<double>(packets.retransmitted) - static_cast<double>(packets.trimmed);
  return {{as_assumed({"data packets lost for each QP", "under 5 in the first minute",
                       lost / static_cast<double>(run.results.qps), "", at_most(5, "as published")}),
           {"data packets lost in the third millisecond", "under 1 in 25 million", std::max(late, 0.0), "",
            at_most(0, "far fewer than 25 million are sent")}},
          {chart_over_time("Packets sent again", "packets in each interval",
                           {sample_series("simulated", run, repairs)}, run)}};
}

Findings assess_flaps(const Runs& runs) {
  constexpr double kFlapsAMinute = 14;
  const Run& flapping = runs.first("flaps");
  const Run& calm = runs.first("no flaps");
  const double lost_us = to_microseconds(flapping.results.finish - calm.results.finish);
  const double us_a_flap = lost_us / static_cast<double>(flapping.results.faults.size());
  return {
      {{"job time lost to 14 flaps a minute", "almost no effect", percent(kFlapsAMinute * us_a_flap, 60e6),
        "%", at_most(1, "less would not show in a plot of throughput")},
       {"job time lost to each flap", "not given", us_a_flap, "us"},
       no_qp_fails(flapping)},
      {chart_over_time("Time of each training step", "µs",
                       {step_series("14 flaps a millisecond", flapping), step_series("no flaps", calm)},
                       flapping)}};
}

Findings assess_transceiver(const Runs& runs) {
  const Run& run = runs.only();
  const Period glitch = during(run, 0);
  const double healthy_us = mean_step_us(run, {.until = glitch.from});
  return {{as_assumed({"throughput lost during the glitch", "about 25%",
                       100 - percent(healthy_us, mean_step_us(run, glitch)), "%", about_percent(25)}),
           {"throughput afterwards", "back to full", percent(healthy_us, mean_step_us(run, {glitch.until})),
            "%", hardly_lower()},
           no_qp_fails(run)},
          {step_chart(run)}};
}

// The mean over the faults, none of which overlap, of the QPs that gave up a path.
double percent_of_qps_hit(const Run& run) {
  std::vector<double> shares;
  for (size_t fault = 0; fault < run.scenario->fabric.faults.size(); ++fault) {
    const Period period = during(run, fault);
    std::set<uint32_t> flows;
    for (const results::PathEvent& event : run.results.path_events)
      if (!event.good && event.time >= period.from && event.time < period.until) flows.insert(event.flow);
    shares.push_back(percent(static_cast<double>(flows.size()), static_cast<double>(run.results.qps)));
  }
  return mean_of(shares);
}

Findings assess_spine_reboots(const Runs& runs) {
  const Run& run = runs.only();
  const double healthy_us = mean_step_us(run, {.until = during(run, 0).from});
  double worst_us = 0;
  double worst_at_reboot_us = 0;
  for (const results::Training::Step& step : job_of(run).steps) {
    worst_us = std::max(worst_us, to_microseconds(step.time));
    for (const fabric::Fault& fault : run.scenario->fabric.faults) {
      const Time links_drop = fault.at + (fault.until - fault.at) / 4;
      if (step.start + step.time > links_drop && step.start < fault.until)
        worst_at_reboot_us = std::max(worst_at_reboot_us, to_microseconds(step.time));
    }
  }
  return {
      {as_assumed({"QPs hit by each failure", "about 25%", percent_of_qps_hit(run), "%", about_percent(25)}),
       {"time lost by the worst step", "one dip at the onset", worst_us - healthy_us, "us"},
       {"throughput of the worst step in a reboot", "no dip", percent(healthy_us, worst_at_reboot_us), "%",
        hardly_lower()},
       no_qp_fails(run)},
      {step_chart(run)}};
}

}  // namespace

std::vector<Experiment> production_experiments() {
  return {
      {.name = "start-up",
       .source = "Fig. 4",
       .title = "A job starts with links already dead",
       .length = Length::quick,
       .assumptions = "64 NICs for 75,000, and a millisecond for a minute. The paper does not say how many "
                      "links were dead; here 3 of 256 are, and more would lose more. Probes and "
                      "acknowledgements are not counted, although far more of them are lost.",
       .assess = assess_start_up},
      {.name = "flaps",
       .source = "Fig. 5",
       .title = "Links flap all through a training job",
       .assumptions = "64 NICs. Recovery takes as long however time is compressed, so 14 flaps a millisecond "
                      "do slow the job. The cost of one flap is measured so, and multiplied by the 14 a "
                      "minute at the top of the paper's axis.",
       .variants = {{"flaps"}, {"no flaps", {"flaps=unset"}}},
       .assess = assess_flaps},
      {.name = "transceiver",
       .source = "Figs. 6, 7",
       .title = "A transceiver takes four NICs' links down",
       .assumptions = "32 ranks for 50,000, and 2.5 ms for a minute. The links stay down throughout. The job "
                      "only communicates, so it loses the whole of one plane in four; one that also computes "
                      "would lose less.",
       .assess = assess_transceiver},
      {.name = "spine-reboots",
       .source = "Fig. 8",
       .title = "Four spines hang and are rebooted",
       .assumptions =
           "32 ranks for 75,000, scattered over an otherwise idle fabric, and 2 ms for each failure. A QP "
           "has 32 EVs on each plane of 128 spines, which is what makes a quarter of them use any one spine.",
       .assess = assess_spine_reboots},
  };
}

}  // namespace mrc::paper
