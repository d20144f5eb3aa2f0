#include "study/batch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <system_error>
#include <thread>

#include "format/words.hpp"

namespace mrc::study {
namespace {

constexpr size_t kMostWarnings = 20;
constexpr Duration kProgressInterval = 200ms;

double bytes_held_by(const scenario::Scenario& scenario) {
  size_t bytes = scenario.fabric.faults.size() * sizeof(fabric::Fault);
  for (const scenario::Traffic& traffic : scenario.traffic) {
    if (const auto* flows = std::get_if<scenario::Flows>(&traffic.work))
      bytes += flows->flows.size() * sizeof(scenario::Flow);
  }
  return static_cast<double>(bytes);
}

results::Results simulate_or_explain(const scenario::Scenario& scenario, const sim::Options& options) {
  try {
    return sim::simulate(scenario, options);
  } catch (const std::bad_alloc&) {
    return {.problems = {"it ran out of memory; lower --jobs"}};
  } catch (const std::exception& error) {
    return {.problems = {error.what()}};
  }
}

}  // namespace

void require_rereadable(const scenario::Source& source) {
  for (const std::string& path : {source.file, source.topology_file, source.traffic_file}) {
    if (std::error_code absent; std::filesystem::is_other(path, absent))
      throw BadInput(
          fmt::format("{} is read once for each run, so it cannot be a pipe; save it as a file", path));
  }
}

void Batch::add(scenario::Scenario scenario) {
  const sim::Estimate estimate = sim::estimate(scenario, {.details = details_});
  const sim::Budget& budget = resources_.budget;
  sim::check_budget(estimate, budget);
  held_bytes_ += bytes_held_by(scenario);
  cpu_seconds_ += estimate.cpu_seconds;
  if (held_bytes_ > budget.memory_bytes / 2)
    throw BadInput(fmt::format("the flows of the first {} already fill half the memory; use fewer runs",
                               counted(size() + 1, "run")));
  if (cpu_seconds_ > budget.cpu_seconds * resources_.jobs) {
    throw BadInput(fmt::format(
        "the first {} already need {} of CPU time, and the limit is {} a job; use fewer or shorter runs",
        counted(size() + 1, "run"), format_long_time(cpu_seconds_), format_long_time(budget.cpu_seconds)));
  }
  for (const std::string& warning : scenario.warnings) {
    if (warnings_.size() < kMostWarnings &&
        std::find(warnings_.begin(), warnings_.end(), warning) == warnings_.end())
      warnings_.push_back(warning);
  }
  runs_.push_back({std::move(scenario), estimate});
}

class Batch::Crew {
 public:
  Crew(const Batch& batch, const Collector& collect)
      : batch_(batch), resources_(batch.resources_), collect_(collect), shares_(batch.size()) {}

  void run() {
    std::vector<std::jthread> threads;
    std::unique_lock lock{mutex_};
    for (; working_ < std::min<size_t>(resources_.jobs, batch_.size()); ++working_) {
      try {
        threads.emplace_back([this] { work(); });
      } catch (const std::system_error&) {
        if (threads.empty()) throw;
        break;
      }
    }
    while (!changed_.wait_for(lock, kProgressInterval, [this] { return working_ == 0; })) report_progress();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  bool is_over() const {
    return next_ == batch_.size() || failure_ ||
           (resources_.interrupt != nullptr && resources_.interrupt->load());
  }

  bool next_fits() const {
    const double needed = batch_.held_bytes_ + memory_in_use_ + batch_.runs_[next_].estimate.memory_bytes;
    return next_ == ended_ || needed <= resources_.budget.memory_bytes;
  }

  void work() {
    std::unique_lock lock{mutex_};
    while (true) {
      changed_.wait(lock, [this] { return is_over() || next_fits(); });
      if (is_over()) break;
      const size_t index = next_++;
      const Run& run = batch_.runs_[index];
      memory_in_use_ += run.estimate.memory_bytes;
      lock.unlock();
      results::Results results = simulate_or_explain(run.scenario, options_for(index));
      lock.lock();
      memory_in_use_ -= run.estimate.memory_bytes;
      ++ended_;
      shares_[index] = 1;
      try {
        if (!results.interrupted) collect_(index, std::move(results));
      } catch (...) {
        failure_ = std::current_exception();
      }
      changed_.notify_all();
    }
    --working_;
    changed_.notify_all();
  }

  sim::Options options_for(size_t index) {
    return {.threads = std::max(static_cast<unsigned>(resources_.jobs / batch_.size()), 1U),
            .details = batch_.details_,
            .interrupt = resources_.interrupt,
            .on_progress = [this, index](const sim::Progress& progress) { shares_[index] = progress.share; }};
  }

  void report_progress() const {
    if (!resources_.on_progress) return;
    double seconds_done = 0;
    for (size_t index = 0; index < next_; ++index)
      seconds_done += shares_[index] * batch_.runs_[index].estimate.cpu_seconds;
    resources_.on_progress(seconds_done > 0 ? seconds_done / batch_.cpu_seconds_ : 0, ended_, batch_.size());
  }

  const Batch& batch_;
  const Resources& resources_;
  const Collector& collect_;
  std::vector<std::atomic<double>> shares_;
  std::mutex mutex_;  // for all that follows
  std::condition_variable changed_;
  size_t working_ = 0;
  size_t next_ = 0;
  size_t ended_ = 0;
  double memory_in_use_ = 0;
  std::exception_ptr failure_;
};

void Batch::run(const Collector& collect) const { Crew{*this, collect}.run(); }

}  // namespace mrc::study
