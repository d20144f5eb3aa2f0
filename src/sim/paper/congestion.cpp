// Figures 18 and 20 to 22: incasts and a permutation on cluster D.

#include <algorithm>

#include "base/text/words.hpp"
#include "sim/paper/charts.hpp"
#include "sim/paper/experiment.hpp"
#include "sim/paper/measures.hpp"
#include "sim/results/figures.hpp"

namespace mrc::paper {
namespace {

constexpr double kLineRate = 390;  // the paper's goodput at 400 Gb/s
constexpr std::array<unsigned, 2> kQpCounts{1, 8};

std::string mrc_label(unsigned qps) { return "MRC, " + counted(qps, "QP"); }
std::string pfc_label(unsigned qps) { return label_of_try(roce_label(qps), "off"); }

std::vector<Variant> both_transports() {
  std::vector<Variant> variants;
  for (const unsigned qps : kQpCounts) {
    variants.push_back({mrc_label(qps), {"transport.qps=" + std::to_string(qps)}, 2});
    add_tries(variants, {roce_label(qps), roce_at(400, qps), 5});
  }
  return variants;
}

report::Chart transports_chart(std::string title, const Runs& runs, const Runs::Measure& measure) {
  std::vector<Score> scores;
  for (const unsigned qps : kQpCounts) {
    scores.push_back(runs.score(mrc_label(qps), measure));
    scores.push_back(runs.best_dcqcn(roce_label(qps), measure));
    scores.push_back(runs.score(pfc_label(qps), measure));
  }
  return score_chart(std::move(title), "Gb/s", scores);
}

// Once the rates have had half of the run to settle.
double victim_rate(const Run& run) { return mean_rate(run, {run.results.finish / 2}, 1); }

double least_share(const Run& run) {
  return percent(results::distribution_of(flow_rates(run)).min, mean_flow_rate(run));
}

Findings assess_incast_victim(const Runs& runs) {
  const auto slowdown = [](const Score& victim) { return 100 - percent(victim.mean, kLineRate); };
  const auto under_mrc = [&](const Runs::Measure& measure) {
    return std::min(runs.score(mrc_label(1), measure).mean, runs.score(mrc_label(8), measure).mean);
  };
  const Score one = runs.best_dcqcn(roce_label(1), victim_rate);
  const Score eight = runs.best_dcqcn(roce_label(8), victim_rate);
  const Tolerance paused{30, 100, "the published range"};
  const std::string dcqcn =
      "It depends on DCQCN's settings and the switch's buffer, and the paper gives neither. With 1 QP the "
      "victim is slowed by 23% under the other profile, and by 24% with a buffer of 16 MB.";
  const std::string hashing =
      "With one QP the hashes decide whether the victim shares a paused link. This is the mean of two seeds "
      "at 390 Gb/s and three at 20 to 50.";
  return {{{"MRC: victim", "untouched", under_mrc(victim_rate), "Gb/s", about_rate(kLineRate)},
           {"MRC: slowest sender, of an equal share", "nearly equal shares", under_mrc(least_share), "%",
            at_least(85, "\"nearly\" is taken as within 15%"),
            "A guess: the shares take longer than the run to even out."},
           {"DCQCN, 1 QP: victim slowed by", "about 25%", slowdown(one), "%", about_percent(25), dcqcn},
           {"DCQCN, 8 QPs: victim", "better than with 1 QP", eight.mean, "Gb/s",
            at_least(one.mean, "the rate with 1 QP"), dcqcn},
           {"PFC alone, 1 QP: victim", "30 to 100 Gb/s", runs.score(pfc_label(1), victim_rate).mean, "Gb/s",
            paused, hashing},
           {"PFC alone, 8 QPs: victim", "30 to 100 Gb/s", runs.score(pfc_label(8), victim_rate).mean, "Gb/s",
            paused}},
          {transports_chart("The victim's goodput", runs, victim_rate)}};
}

std::vector<double> sorted_flow_rates(const std::vector<Run>& seeds) {
  std::vector<double> all;
  for (const Run& run : seeds)
    for (const double rate : flow_rates(run)) all.push_back(rate);
  std::sort(all.begin(), all.end(), std::greater{});
  return all;
}

// The percentage that are within a tenth of the line rate, of half of it or of a third.
double on_a_step(const std::vector<double>& flows) {
  const auto count = std::count_if(flows.begin(), flows.end(), [](double rate) {
    const double sharers = std::clamp(std::round(kLineRate / rate), 1.0, 3.0);
    return std::abs(rate * sharers / kLineRate - 1) <= 0.1;
  });
  return percent(static_cast<double>(count), static_cast<double>(flows.size()));
}

Findings assess_permutation(const Runs& runs) {
  const auto mean = [&](const std::string& label) { return runs.score(label, mean_flow_rate).mean; };
  const std::string dcqcn = runs.best_dcqcn(roce_label(1), mean_flow_rate).label;
  const auto steps = [&](const std::string& name, const std::string& label, const std::string& caveat) {
    return Claim{name + ", 1 QP: flows at 1, 1/2 or 1/3",
                 "all",
                 on_a_step(sorted_flow_rates(runs.all(label))),
                 "%",
                 at_least(80, "four flows can collide too, and a flow can meet two collisions"),
                 caveat};
  };
  report::Chart ranked{.title = "Each flow's goodput, over all seeds",
                       .kind = report::Chart::Kind::steps,
                       .x = {"flows, fastest first (%)"},
                       .y = {"Gb/s"}};
  for (const std::string& label : {mrc_label(1), dcqcn, pfc_label(1)}) {
    const std::vector<double> flows = sorted_flow_rates(runs.all(label));
    report::Series series = bars(label, flows);
    for (report::Point& point : series.points) point.x = percent(point.x, static_cast<double>(flows.size()));
    series.points.push_back({100, flows.back()});
    ranked.series.push_back(series);
  }
  return {
      {{"MRC, 1 QP: each flow", "390 Gb/s", mean(mrc_label(1)), "Gb/s", about_rate(kLineRate)},
       {"MRC, 8 QPs: each flow", "line rate", mean(mrc_label(8)), "Gb/s", about_rate(kLineRate),
        "A guess: the uplinks are full, so any unevenness among the paths costs goodput."},
       steps("PFC alone", pfc_label(1), "A guess: pauses also slow flows that did not collide."),
       steps("DCQCN", dcqcn,
             "Our DCQCN shares a link unevenly among the flows that collide. On the same seeds, the other "
             "profile has 68% of the flows at these rates, and PFC alone 80%."),
       {"PFC alone: 8 QPs over 1", "little gain", mean(pfc_label(8)) / mean(pfc_label(1)), "x",
        at_most(1.2, "\"little\" is taken as a fifth"),
        "Eight QPs spread a flow over the uplinks: on one uplink of four times the rate they gain nothing. "
        "Why the paper's gain less is not known."},
       {"DCQCN, 8 QPs: each flow", "not given", runs.best_dcqcn(roce_label(8), mean_flow_rate).mean, "Gb/s"}},
      {ranked, transports_chart("Mean goodput of a flow", runs, mean_flow_rate)}};
}

// NaN if nothing was ever paused.
double flows_at_first_pause(const Run& run) {
  const auto& samples = run.results.series.samples;
  const auto paused = std::find_if(samples.begin(), samples.end(),
                                   [](const results::Sample& sample) { return sample.pauses > 0; });
  if (paused == samples.end()) return NAN;
  const Ticks when = run.results.series.interval * (paused - samples.begin() + 1);
  return static_cast<double>(std::count_if(run.results.flows.begin(), run.results.flows.end(),
                                           [&](const results::Flow& flow) { return flow.start < when; }));
}

constexpr std::array<const char*, 3> kIncastProfiles{"nvidia", "hpcc", "original"};

Findings assess_dcqcn_incast(const Runs& runs) {
  const auto lost = [&](const char* profile) {
    return 100 - percent(mean_rate(runs.first(profile), {}), kLineRate);
  };
  const Run& usual = runs.first("nvidia");
  report::Chart goodput = chart_over_time("Goodput of all senders", "Gb/s", {}, usual);
  report::Chart queue = chart_over_time("Longest queue", "MB", {}, usual);
  for (const char* profile : kIncastProfiles) {
    goodput.series.push_back(rate_series(profile, runs.first(profile)));
    queue.series.push_back(sample_series(profile, runs.first(profile), [](const results::Sample& sample) {
      return static_cast<double>(sample.peak_queue) / 1e6;
    }));
  }
  return {{{"default profile: line rate lost", "none", lost("nvidia"), "%",
            at_most(5, "a twentieth is about the least that a plot would show"),
            "A guess: each new flow starts at line rate and makes all of them back off. They need "
            "milliseconds to recover, and have 20 ms here for the paper's 5 s."},
           {"default profile: flows at the first pause", "about 10", flows_at_first_pause(usual), "",
            Tolerance{8, 12, "two either way"},
            "It depends on the switch's buffer, which the paper does not give. With 4 MB the third flow "
            "brings a pause, and with 16 MB none does."},
           {"\"hpcc\" profile: line rate lost", "10% and 20% for its own", lost("hpcc"), "%"},
           {"\"original\" profile: line rate lost", "10% and 20% for its own", lost("original"), "%"}},
          {goodput, queue}};
}

}  // namespace

std::vector<Experiment> congestion_experiments() {
  std::vector<Variant> profiles;
  profiles.reserve(kIncastProfiles.size());
  for (const char* profile : kIncastProfiles)
    profiles.push_back({profile, {std::string{"transport.roce.dcqcn="} + profile}});
  return {
      {.name = "incast-victim",
       .source = "Figs. 18, 21",
       .title = "An incast and its victim",
       .assumptions = "20 ms for over a minute, and the victim is measured in the second half. It shares its "
                      "rack with three of the senders. RoCE has five seeds and MRC two.",
       .variants = both_transports(),
       .assess = assess_incast_victim},
      {.name = "permutation",
       .source = "Fig. 20",
       .title = "A permutation that fills the uplinks",
       .assumptions = "Each run lasts 10 ms. RoCE has five seeds and MRC two. That is only 40 RoCE flows, so "
                      "a verdict near its limit could go either way.",
       .variants = both_transports(),
       .assess = assess_permutation},
      {.name = "dcqcn-incast",
       .source = "Fig. 22",
       .title = "DCQCN in a growing incast",
       .assumptions = "A flow joins every 20 ms, for the paper's 5 s; much sooner, and DCQCN has no time to "
                      "recover. The paper's default profile is taken to be \"nvidia\". Its two others are "
                      "not published, so ours are shown and not judged.",
       .variants = profiles,
       .assess = assess_dcqcn_incast},
  };
}

}  // namespace mrc::paper
