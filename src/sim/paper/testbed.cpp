// Section 5.2.1 and figures 9 to 11: two NICs of cluster B.

#include "sim/paper/charts.hpp"
#include "sim/paper/experiment.hpp"
#include "sim/paper/measures.hpp"

namespace mrc::paper {
namespace {

constexpr const char* kLocal = "under one leaf";
constexpr const char* kFar = "across the spines";

double latency_us(const Run& run) {
  const results::Flow& flow = run.results.flows.front();
  return to_microseconds(flow.end - flow.start) / static_cast<double>(run.results.packets.data) / 2;
}

Findings assess_latency(const Runs& runs) {
  const auto claim = [&](const char* where, const char* text, double published) {
    return Claim{.what = std::string{"latency "} + where,
                 .published = text,
                 .simulated = latency_us(runs.first(where)),
                 .unit = "us",
                 .tolerance = within(0.02, published, "the delays were chosen to give it"),
                 .if_within = Verdict::calibration};
  };
  const Claim local = claim(kLocal, "5.09 us", 5.09);
  const Claim far = claim(kFar, "6.54 us", 6.54);
  return {
      {local, far},
      {bar_chart("Latency (calibration)", "µs", {kLocal, kFar},
                 {bars("simulated", {local.simulated, far.simulated}), bars("published", {5.09, 6.54})})}};
}

Findings assess_bandwidth(const Runs& runs) {
  const double local = mean_flow_rate(runs.first(kLocal));
  const double far = mean_flow_rate(runs.first(kFar));
  return {{{"goodput under one leaf", "about 770 Gb/s", local, "Gb/s", about_rate(770)},
           {"goodput across the spines", "about 770 Gb/s", far, "Gb/s", about_rate(770)}},
          {bar_chart("Goodput", "Gb/s", {kLocal, kFar},
                     {bars("simulated", {local, far}), bars("published", {770, 770})})}};
}

Findings assess_ports_down(const Runs& runs) {
  const Run& run = runs.only();
  return {{{"worst settled rate, of the live links' share", "follows the live links",
            worst_settled_rate(run, 8, 1ms), "%", hardly_lower()},
           {"longest stall", "a stall, under 1 s", longest_pause_us(run) / 1e3, "ms",
            Tolerance{1, 1000, "the lower bound is ours: a shorter stall would not have shown"},
            "A guess: a real NIC takes time to notice a dead port and to remap its QPs, and the paper does "
            "not say how much. Ours does both at once."}},
          {rate_chart(run)}};
}

Findings assess_port_flap(const Runs& runs) {
  const Run& run = runs.only();
  const Period down = during(run, 0);
  return {{{"rate with four links of eight", "about half", rate_kept(run, down), "%", about_percent(50)},
           {"rate in the millisecond after", "a quick return", rate_kept(run, {down.until, down.until + 1ms}),
            "%", hardly_lower()}},
          {rate_chart(run)}};
}

Findings assess_uplink_faults(const Runs& runs) {
  const Run& run = runs.only();
  return {{{"rate in the worst sample", "next to no change", lowest_rate_kept(run), "%", hardly_lower()}},
          {rate_chart(run)}};
}

Findings assess_leaf_down(const Runs& runs) {
  const Run& run = runs.only();
  const double lost_each_way = (healthy_rate(run) - mean_rate(run, {during(run, 0).from + 1ms})) / 2;
  return {{{"steady rate lost, each way", "about 100 Gb/s", lost_each_way, "Gb/s",
            within(0.1, 100, "a round figure, so a tenth either way")}},
          {rate_chart(run)}};
}

Findings assess_spine_down(const Runs& runs) {
  const Run& run = runs.only();
  return {{{"rate without the spine", "unchanged", rate_kept(run, during(run, 0)), "%", hardly_lower()},
           {"rate in the worst sample", "transients", lowest_rate_kept(run), "%"}},
          {rate_chart(run)}};
}

}  // namespace

std::vector<Experiment> testbed_experiments() {
  const std::vector<Variant> placements{{kLocal}, {kFar, {"traffic.to=63"}}};
  return {
      {.name = "latency",
       .source = "Sec. 5.2.1",
       .title = "Latency",
       .length = Length::quick,
       .assumptions = "The delays of NICs and switches were worked out from these two figures, so they "
                      "predict nothing. No other experiment uses those delays.",
       .variants = placements,
       .assess = assess_latency},
      {.name = "bandwidth",
       .source = "Sec. 5.2.1",
       .title = "Bandwidth",
       .length = Length::quick,
       .assumptions =
           "Packets carry 4,096 bytes, which the paper only implies. Memory and PCIe set no limit.",
       .variants = placements,
       .assess = assess_bandwidth},
      {.name = "ports-down",
       .source = "Fig. 9a",
       .title = "A NIC's links go down one by one",
       .length = Length::quick,
       .assumptions =
           "Seven links go down a millisecond apart. The rate counts as settled after half of that.",
       .assess = assess_ports_down},
      {.name = "port-flap",
       .source = "Fig. 9b",
       .title = "Four of a NIC's links go down together",
       .length = Length::quick,
       .assumptions = "A millisecond for a second.",
       .assess = assess_port_flap},
      {.name = "uplinks-down",
       .source = "Fig. 9c",
       .title = "Twenty uplinks go down in turn",
       .length = Length::quick,
       .assumptions = "A millisecond for a second, so a transient weighs a thousand times more in a sample. "
                      "A leaf has 32 uplinks, so that most are in use.",
       .assess = assess_uplink_faults},
      {.name = "uplink-flap",
       .source = "Fig. 9d",
       .title = "Eight uplinks go down together",
       .length = Length::quick,
       .assumptions = "A millisecond for a second. The links are one on each plane, of a leaf's 32.",
       .assess = assess_uplink_faults},
      {.name = "leaf-down",
       .source = "Fig. 10",
       .title = "A leaf goes down",
       .length = Length::quick,
       .assumptions = "The paper's axis suits two-way traffic, and its figure is read as for each way.",
       .assess = assess_leaf_down},
      {.name = "spine-down",
       .source = "Fig. 11",
       .title = "A spine goes down and returns",
       .length = Length::quick,
       .assumptions = "A plane has 32 spines, and the traffic goes both ways.",
       .assess = assess_spine_down},
  };
}

}  // namespace mrc::paper
