#include "sim/paper/measures.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/results/figures.hpp"

namespace mrc::paper {

Period during(const Run& run, size_t fault) {
  const fabric::Fault& planned = run.scenario->fabric.faults.at(fault);
  return {to_ticks(planned.at), to_ticks(planned.until)};
}

double to_milliseconds(Ticks time) { return to_microseconds(time) / 1e3; }
double percent(double part, double whole) { return 100 * part / whole; }

std::vector<double> rates(const Run& run, Period period, std::optional<size_t> traffic) {
  const Ticks interval = run.results.series.interval;
  const Ticks until = std::min(period.until, run.results.finish);
  std::vector<double> found;
  Ticks start{};
  for (const results::Sample& sample : run.results.series.samples) {
    if (start >= period.from && start + interval <= until)
      found.push_back(results::gigabits_per_second(
          traffic ? sample.bytes_by_traffic.at(*traffic) : sample.bytes, interval));
    start += interval;
  }
  return found;
}

double mean_rate(const Run& run, Period period, std::optional<size_t> traffic) {
  return mean_of(rates(run, period, traffic));
}

double healthy_rate(const Run& run) {
  return mean_rate(run, {run.results.series.interval, during(run, 0).from});
}

double rate_kept(const Run& run, Period period) { return percent(mean_rate(run, period), healthy_rate(run)); }

double lowest_rate_kept(const Run& run) {
  return percent(results::distribution_of(rates(run, {during(run, 0).from})).min, healthy_rate(run));
}

double worst_settled_rate(const Run& run, double links, Duration beat) {
  double worst = HUGE_VAL;
  for (Time start{}; start < run.results.finish; start += beat) {
    double live = links;
    for (const fabric::Fault& fault : run.scenario->fabric.faults)
      if (fault.at <= start && start < fault.until) --live;
    worst = std::min(worst, rate_kept(run, {start + beat / 2, start + beat}) * links / live);
  }
  return worst;
}

double longest_pause_us(const Run& run) { return results::figures_of(run.results.flows).longest_pause_us; }

std::vector<double> flow_rates(const Run& run) {
  std::vector<double> found;
  for (const results::Flow& flow : std::span{run.results.flows}.first(run.results.traffic.front().flows))
    found.push_back(results::goodput_gbps(flow).value_or(0));
  return found;
}

double mean_flow_rate(const Run& run) { return mean_of(flow_rates(run)); }

double bus_bandwidth(const Run& run) {
  const auto& collective = run.results.traffic.front().collective;
  return collective && run.results.complete ? collective->bus_bandwidth / 1e9 : 0;
}

const results::Training& job_of(const Run& run) {
  static const results::Training kNoJob;
  const auto& job = run.results.traffic.front().training;
  return job ? *job : kNoJob;
}

double mean_step_us(const Run& run, Period period) {
  std::vector<double> times;
  for (const results::Training::Step& step : job_of(run).steps)
    if (step.start >= period.from && step.start + step.time <= period.until)
      times.push_back(to_microseconds(step.time));
  return mean_of(times);
}

double mean_of(const std::vector<double>& values) {
  if (values.empty()) return NAN;
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace mrc::paper
