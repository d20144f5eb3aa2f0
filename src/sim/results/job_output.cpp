#include "sim/results/job_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "base/core/units.hpp"
#include "base/text/table.hpp"
#include "base/text/words.hpp"
#include "sim/results/json.hpp"

namespace mrc::results {
namespace {

constexpr size_t kMostRoundsListed = 10'000;
constexpr size_t kMostJobsShown = 8;
constexpr size_t kMostStragglersShown = 3;
constexpr size_t kMostStragglersListed = 100;

// All the steps that one NIC held up in one phase.
struct Culprit {
  Training::Straggler straggler;  // with the sum of the delays
  uint64_t steps = 0;
  size_t first_step = 0;
};

// The costliest first.
std::vector<Culprit> culprits_of(const Training& job, size_t most) {
  std::map<std::pair<uint32_t, Phase>, Culprit> by_name;
  for (size_t step = 0; step < job.steps.size(); ++step) {
    const std::optional<Training::Straggler>& named = job.steps[step].straggler;
    if (!named) continue;
    Culprit& culprit = by_name[{named->nic, named->phase}];
    if (culprit.steps++ == 0) {
      culprit = {*named, 1, step};
      continue;
    }
    culprit.straggler.delay += named->delay;
    if (culprit.straggler.toward != named->toward) culprit.straggler.toward.reset();
  }
  std::vector<Culprit> culprits;
  culprits.reserve(by_name.size());
  for (const auto& [name, culprit] : by_name) culprits.push_back(culprit);
  std::stable_sort(culprits.begin(), culprits.end(),
                   [](const Culprit& a, const Culprit& b) { return a.straggler.delay > b.straggler.delay; });
  culprits.resize(std::min(culprits.size(), most));
  return culprits;
}

std::vector<double> times_us(const Collective& job) {
  std::vector<double> times(job.times.size());
  std::transform(job.times.begin(), job.times.end(), times.begin(), to_microseconds);
  return times;
}

Distribution with_stall(std::vector<double> times_us, Ticks stalled) {
  if (stalled > Ticks{}) times_us.push_back(to_microseconds(stalled));
  return distribution_of(std::move(times_us));
}

Distribution step_times_us(const Training& job) {
  std::vector<double> times;
  times.reserve(job.steps.size());
  for (const Training::Step& step : job.steps) times.push_back(to_microseconds(step.time));
  return with_stall(std::move(times), job.stalled);
}

uint64_t count_slow_steps(const Training& job) {
  return std::count_if(job.steps.begin(), job.steps.end(),
                       [](const Training::Step& step) { return step.slow; });
}

Distribution group_gbps(const Collective& job) {
  std::vector<double> rates = job.bus_bandwidth_by_group;
  for (double& rate : rates) rate /= 1e9;
  return distribution_of(std::move(rates));
}

std::string nic_name(uint32_t nic) { return fmt::format("nic{}", nic); }

// What a job achieved before it died would flatter it. JSON writes this as null.
constexpr double kNoFigure = std::numeric_limits<double>::quiet_NaN();

double unless(bool dead, double figure) { return dead ? kNoFigure : figure; }

Json unless(bool dead, const Distribution& distribution) {
  return to_json(dead ? Distribution{kNoFigure, kNoFigure, kNoFigure, kNoFigure, kNoFigure} : distribution);
}

// A collective dies with any of its flows.
bool is_dead(const Results& results, const Traffic& traffic) {
  if (traffic.training) return traffic.training->death.has_value();
  const auto flows = std::span{results.flows}.subspan(traffic.first_flow, traffic.flows);
  return std::any_of(flows.begin(), flows.end(),
                     [](const Flow& flow) { return flow.state == Flow::State::failed; });
}

Json collective_json(const Collective& job, bool dead) {
  std::vector<double> times = times_us(job);
  const Distribution distribution = with_stall(times, job.stalled);
  times.resize(std::min(times.size(), kMostRoundsListed));
  return Json::object({{"algorithm", job.algorithm.empty() ? Json() : Json(job.algorithm)},
                       {"ranks", job.ranks},
                       {"groups", job.groups},
                       {"size", job.size},
                       {"iterations", job.times.size()},
                       {"time_us", unless(dead, distribution)},
                       {"stalled_us", to_microseconds(job.stalled)},
                       {"algbw_gbps", unless(dead, job.algorithm_bandwidth / 1e9)},
                       {"busbw_gbps", unless(dead, job.bus_bandwidth / 1e9)},
                       {"group_busbw_gbps", unless(dead, group_gbps(job))},
                       {"times_us", std::vector<Json>(times.begin(), times.end())}});
}

Json straggler_json(const Training::Straggler& straggler) {
  return Json::object({{"where", nic_name(straggler.nic)},
                       {"phase", name_of(straggler.phase)},
                       {"delay_us", to_microseconds(straggler.delay)},
                       {"toward", straggler.toward ? Json(nic_name(*straggler.toward)) : Json()}});
}

Json cost_json(const Training::Cost& cost, bool dead) {
  return Json::object({{"price_per_gpu_hour", cost.price_per_gpu_hour},
                       {"run", unless(dead, cost.run)},
                       {"idle", unless(dead, cost.idle)},
                       {"day", unless(dead, cost.day)},
                       {"idle_per_day", unless(dead, cost.idle_per_day)},
                       {"slow_per_day", unless(dead, cost.slow_per_day)},
                       {"steps_per_day", unless(dead, cost.steps_per_day)}});
}

Json training_json(const Training& job) {
  const bool dead = job.death.has_value();
  std::vector<Json> steps;
  for (const Training::Step& step :
       std::span{job.steps}.first(std::min(job.steps.size(), kMostRoundsListed))) {
    steps.push_back(Json::object({{"start_us", to_microseconds(step.start)},
                                  {"time_us", to_microseconds(step.time)},
                                  {"slow", step.slow},
                                  {"straggler", step.straggler ? straggler_json(*step.straggler) : Json()}}));
  }
  std::vector<Json> stragglers;
  for (const Culprit& culprit : culprits_of(job, kMostStragglersListed)) {
    stragglers.push_back(
        straggler_json(culprit.straggler)
            .with(Json::object({{"steps", culprit.steps}, {"first_step", culprit.first_step}})));
  }
  std::vector<std::pair<std::string_view, Json>> shares;
  shares.reserve(kPhaseNames.size());
  for (size_t phase = 0; phase < kPhaseNames.size(); ++phase)
    shares.emplace_back(kPhaseNames[phase], unless(dead, job.share_by_phase[phase]));
  Json death;
  if (job.death) {
    death = Json::object({{"at_us", to_microseconds(job.death->time)},
                          {"where", nic_name(job.death->nic)},
                          {"cause", job.death->cause}});
  }
  return Json::object({{"ranks", job.ranks},
                       {"data_parallel", job.data_parallel},
                       {"expert_parallel", job.expert_parallel},
                       {"pipeline_parallel", job.pipeline_parallel},
                       {"steps_done", job.steps.size()},
                       {"slow_steps", count_slow_steps(job)},
                       {"step_us", unless(dead, step_times_us(job))},
                       {"stalled_us", to_microseconds(job.stalled)},
                       {"idle_share", unless(dead, job.idle_share)},
                       {"share_by_phase", Json::object_of(shares)},
                       {"died", dead},
                       {"death", death},
                       {"cost", cost_json(job.cost, dead)},
                       {"stragglers", stragglers},
                       {"steps", steps}});
}

std::string collective_answer(const Collective& job, bool sized_by_pair, bool dead) {
  std::string text =
      fmt::format("{}{} over {}{}{}", format_size(job.size), sized_by_pair ? " a pair" : "",
                  job.groups > 1 ? format_count(job.groups) + " groups of " : "", counted(job.ranks, "rank"),
                  job.algorithm.empty() ? "" : " (" + job.algorithm + ")");
  if (dead) return text + "; a QP failed, and the job died after " + counted(job.times.size(), "iteration");
  if (job.times.empty()) return text + "; no iteration that counts had ended";
  text += " in " + format_microseconds(with_stall(times_us(job), job.stalled).mean);
  if (job.times.size() > 1 || job.stalled > Ticks{})
    text += ", the mean of " + format_count(job.times.size());
  if (job.stalled > Ticks{}) text += " and of one unfinished after " + format_duration(to_time(job.stalled));
  // nccl-tests prints GB/s.
  return text + fmt::format("; bus bandwidth {} ({:.3g} GB/s), algorithm bandwidth {}",
                            format_rate(job.bus_bandwidth), job.bus_bandwidth / 8e9,
                            format_rate(job.algorithm_bandwidth));
}

std::string training_answer(const Training& job) {
  if (job.death) {
    return fmt::format("the job would have died at {}, when {}", format_duration(to_time(job.death->time)),
                       job.death->cause);
  }
  const bool is_stalled = job.stalled > Ticks{};
  std::string text = job.steps.empty()
                         ? "no step ended"
                         : fmt::format("{}{} of {} on average", counted(job.steps.size(), "step"),
                                       is_stalled ? ", and an unfinished one," : "",
                                       format_microseconds(step_times_us(job).mean));
  text += fmt::format(", with the GPUs idle for {} of the time; ", format_percent(job.idle_share));
  if (is_stalled)
    return text + "the job had been stuck for " + format_duration(to_time(job.stalled)) +
           " when the run ended";
  return text + "the job survived";
}

std::string describe_culprit(const Culprit& culprit) {
  const Training::Straggler& straggler = culprit.straggler;
  const std::string steps =
      culprit.steps == 1 ? fmt::format("step {}", culprit.first_step)
                         : fmt::format("{} from step {}", counted(culprit.steps, "step"), culprit.first_step);
  return fmt::format("nic{}{} lost {} in the {} phase of {}", straggler.nic,
                     straggler.toward ? fmt::format(", or its path to nic{},", *straggler.toward) : "",
                     format_duration(to_time(straggler.delay)), name_of(straggler.phase), steps);
}

std::string training_table(const std::string& name, const Training& job) {
  std::vector<std::vector<std::string>> rows{
      {printable_name(name), fmt::format("{}: {} data x {} expert x {} pipeline", counted(job.ranks, "rank"),
                                         job.data_parallel, job.expert_parallel, job.pipeline_parallel)}};
  if (!job.steps.empty() && !job.death) {
    const Distribution times = step_times_us(job);
    rows.push_back({"step time", fmt::format("fastest {}, median {}, p99 {}, worst {}; {} slow",
                                             format_microseconds(times.min), format_microseconds(times.p50),
                                             format_microseconds(times.p99), format_microseconds(times.max),
                                             format_count(count_slow_steps(job)))});
  }
  std::string shares;
  for (size_t phase = 0; phase < kPhaseNames.size(); ++phase) {
    if (job.share_by_phase[phase] == 0) continue;
    shares += fmt::format("{}{} {}", shares.empty() ? "" : ", ", format_percent(job.share_by_phase[phase]),
                          kPhaseNames[phase]);
  }
  if (!shares.empty() && !job.death) rows.push_back({"GPU time", shares});
  const char* heading = "stragglers";
  const std::vector<Culprit> culprits = culprits_of(job, SIZE_MAX);
  for (const Culprit& culprit : std::span{culprits}.first(std::min(culprits.size(), kMostStragglersShown)))
    rows.push_back({std::exchange(heading, ""), describe_culprit(culprit)});
  if (culprits.size() > kMostStragglersShown)
    rows.push_back({"", fmt::format("and {} more", format_count(culprits.size() - kMostStragglersShown))});
  if (job.death) return '\n' + format_table(rows, 2);
  const Training::Cost& cost = job.cost;
  rows.push_back({"cost", fmt::format("{} a day at {} a GPU-hour; idle GPUs are {} of that, and steps slower "
                                      "than the fastest {}",
                                      format_money(cost.day), format_money(cost.price_per_gpu_hour),
                                      format_money(cost.idle_per_day), format_money(cost.slow_per_day))});
  return '\n' + format_table(rows, 2);
}

bool is_job(const Traffic& traffic) { return traffic.collective || traffic.training; }

std::vector<const Traffic*> jobs_shown(const Results& results) {
  std::vector<const Traffic*> jobs;
  for (const Traffic& traffic : results.traffic)
    if (is_job(traffic) && jobs.size() < kMostJobsShown) jobs.push_back(&traffic);
  return jobs;
}

}  // namespace

Json job_json(const Results& results, const Traffic& traffic) {
  if (traffic.collective)
    return Json::object({{"collective", collective_json(*traffic.collective, is_dead(results, traffic))}});
  if (traffic.training) return Json::object({{"training", training_json(*traffic.training)}});
  return Json::object({});
}

std::vector<std::string> job_answers(const Results& results) {
  std::vector<std::string> sentences;
  for (const Traffic* traffic : jobs_shown(results)) {
    sentences.push_back(fmt::format(
        "{}: {}.", printable_name(traffic->name),
        traffic->training ? training_answer(*traffic->training)
                          : collective_answer(*traffic->collective, traffic->pattern == "all-to-all",
                                              is_dead(results, *traffic))));
  }
  size_t jobs = 0;
  size_t dead_unseen = 0;
  for (const Traffic& traffic : results.traffic)
    if (is_job(traffic) && ++jobs > kMostJobsShown && is_dead(results, traffic)) ++dead_unseen;
  if (jobs > kMostJobsShown) {
    sentences.push_back(fmt::format("These are {} of {}; {} of the others died.", kMostJobsShown,
                                    counted(jobs, "job"),
                                    dead_unseen == 0 ? "none" : format_count(dead_unseen)));
  }
  return sentences;
}

std::string job_details(const Results& results) {
  std::string text;
  for (const Traffic* traffic : jobs_shown(results))
    if (traffic->training) text += training_table(traffic->name, *traffic->training);
  return text;
}

}  // namespace mrc::results
