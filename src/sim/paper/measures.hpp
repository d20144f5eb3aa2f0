#pragma once

// The figures that claims are judged by. Rates are of payload, in Gb/s.

#include <optional>
#include <vector>

#include "sim/paper/runs.hpp"

namespace mrc::paper {

struct Period {
  Ticks from{};
  Ticks until = kNoTicks;
};

// The period of one of the scenario's faults.
Period during(const Run& run, size_t fault);
double to_milliseconds(Ticks time);
double percent(double part, double whole);

// For each interval of the time series within the period: the rate of all flows, or of one [[traffic]] table.
std::vector<double> rates(const Run& run, Period period, std::optional<size_t> traffic = std::nullopt);
double mean_rate(const Run& run, Period period, std::optional<size_t> traffic = std::nullopt);
// From when the flows are up to speed until the first fault.
double healthy_rate(const Run& run);
// As percentages of that: the mean, and the worst interval since the first fault.
double rate_kept(const Run& run, Period period);
double lowest_rate_kept(const Run& run);
// Each fault takes down one of `links`, at a multiple of `beat`. This is the worst rate in the second half of
// a beat, as a percentage of the live links' share of the healthy rate.
double worst_settled_rate(const Run& run, double links, Duration beat);
double longest_pause_us(const Run& run);

// These are of the first [[traffic]] table.
std::vector<double> flow_rates(const Run& run);
double mean_flow_rate(const Run& run);
double bus_bandwidth(const Run& run);  // 0 if the collective did not complete
const results::Training& job_of(const Run& run);
// Of the steps that lie within the period; NaN if none does.
double mean_step_us(const Run& run, Period period = {});

double mean_of(const std::vector<double>& values);  // NaN for none

}  // namespace mrc::paper
