#include <fmt/core.h>
#include <unistd.h>

#include "base/core/random.hpp"
#include "base/core/units.hpp"
#include "base/os/named_descriptor.hpp"
#include "fabric/capture/writer.hpp"
#include "sim/results/folder.hpp"
#include "sim/results/json.hpp"
#include "sim/results/summary.hpp"
#include "sim/simulator/budget.hpp"
#include "sim/study/batch.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/commands/divided_command.hpp"
#include "tools/cli/commands/source_flags.hpp"
#include "tools/cli/sim_progress.hpp"

namespace mrc::cli {
namespace {

class SimCommand : public DividedCommand {
 public:
  void declare(Options& options) override {
    declare_source(options, source_);
    options.add("--seed", "N", "The same as --set seed=N",
                [this](const std::string& text) { seed_ = Options::parse_number(text, 0, INT64_MAX); });
    options.number("--threads", "Changes no result (default: the cores that it may use, or 1 a rank)",
                   threads_, 1, 1024);
    options.flag("--bytes", "Encode, forward and decode every frame: slower, with the same result", bytes_);
    options.flag("--estimate", "Only say how much time and memory the run would take", estimate_only_);
    options.number("--ranks", "With --estimate: as if mpirun divided it among so many",
                   processes_to_estimate_, 1, 1 << 20);
    options.flag("--force", "Run even if that is more memory than there is, or over a day", force_);

    options.section("Files");
    options.path("--out", "DIR", "Save the result, CSV tables and the resolved scenario", folder_path_);
    options.path("--pcap", "FILE", "Capture the frames that one NIC sends and receives", capture_path_);
    options.path("--pcap-nic", "NIC", "That NIC (default: nic0)", capture_nic_);
    options.add(
        "--pcap-limit", "N", fmt::format("The most frames to capture (default: {})", kCaptureLimit),
        [this](const std::string& text) { capture_limit_ = Options::parse_number(text, 1, INT64_MAX); });
    options.footer(
        "Examples:\n"
        "  mrc sim scenario.toml --set fabric.nics=1024 --out run1\n"
        "  mrc sim --topo fabric.topo --traffic flows.cm --json\n"
        "  mpirun -n 8 mrc sim scenario.toml");
  }

  Exit run_on(mpi::Communicator& processes, const Output& output) override {
    check_arguments();
    if (seed_) source_.overrides.push_back(fmt::format("seed={}", *seed_));
    if (!processes.is_alone()) study::require_rereadable(source_, "rank");
    scenario::Loaded loaded = scenario::load(source_);
    const scenario::Scenario& scenario = loaded.scenario;
    if (!processes.leads()) loaded.scenario.warnings.clear();
    for (const std::string& warning : scenario.warnings) output.note("warning: " + warning);

    sim::Options options = run_options(scenario, processes);
    const sim::Estimate estimate = sim::estimate(
        scenario, options, processes_to_estimate_ > 0 ? processes_to_estimate_ : processes.size());
    if (estimate_only_) return processes.leads() ? print_estimate(estimate, processes, output) : Exit::done;
    if (const auto reason = refusal(estimate, processes); reason && !force_)
      throw BadInput(*reason + ", or try it anyway with --force");
    if (!processes.is_alone())
      processes.require_same(digest_of(loaded.resolved, options), "their scenarios or flags");
    if (processes.leads()) open_files(std::move(loaded.resolved));
    loaded.resolved.clear();

    options.interrupt =
        &defer_interruption("\nStopping at the next step; a second signal drops the results.\n");
    try {
      const results::Results results = simulate(scenario, options, output);
      return processes.leads() ? finish(scenario, results, output) : Exit::done;
    } catch (const std::bad_alloc&) {
      throw Error(fmt::format("ran out of memory, having expected {}; use fewer NICs, flows or QPs",
                              to_string(estimate)));
    }
  }

  bool stdout_is_data() const override { return named_descriptor(capture_path_) == STDOUT_FILENO; }

 private:
  static constexpr uint64_t kCaptureLimit = 20'000;

  void check_arguments() const {
    if (is_empty(source_))
      throw BadInput("name a scenario, or give --topo and --traffic (see 'mrc sim --help')");
    if (capture_path_.empty() && (!capture_nic_.empty() || capture_limit_))
      throw BadInput("--pcap-nic and --pcap-limit need --pcap FILE");
    if (processes_to_estimate_ > 0 && !estimate_only_)
      throw BadInput(fmt::format("--ranks is for --estimate; to run on so many, use 'mpirun -n {} mrc sim'",
                                 processes_to_estimate_));
  }

  static uint64_t digest_of(const std::vector<scenario::File>& files, const sim::Options& options) {
    uint64_t digest = (options.tap ? options.tap->nic + 1 : 0) * 4 + (options.details ? 2 : 0) +
                      (options.real_bytes ? 1 : 0);
    for (const scenario::File& file : files) digest = mix(digest) + std::hash<std::string>{}(file.content);
    return digest;
  }

  sim::Options run_options(const scenario::Scenario& scenario, mpi::Communicator& processes) {
    sim::Options options{.threads = cores_or(threads_, processes),
                         .details = !folder_path_.empty(),
                         .real_bytes = bytes_,
                         .last_in_process = true,
                         .processes = &processes};
    if (scenario.transport.kind != scenario::TransportKind::mrc && (bytes_ || !capture_path_.empty()))
      throw BadInput("--pcap and --bytes need the MRC transport, because RoCE's frames are never encoded");
    if (capture_path_.empty()) return options;
    options.tap = {
        .on_frame = [this](Time time, std::span<const uint8_t> frame) { capture_->write(time, frame); }};
    try {
      if (!capture_nic_.empty()) options.tap->nic = fabric::parse_nic(capture_nic_, scenario.fabric.topology);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("--pcap-nic: {}", error.what()));
    }
    return options;
  }

  static std::optional<std::string> refusal(const sim::Estimate& estimate,
                                            const mpi::Communicator& processes) {
    sim::Budget budget = sim::machine_budget("/", processes.on_machine());
    if (processes.leads()) budget.memory_bytes -= estimate.gathered_bytes / processes.on_machine();
    try {
      sim::check_budget(estimate, budget);
      return std::nullopt;
    } catch (const BadInput& error) {
      return error.what();
    }
  }

  static Exit print_estimate(const sim::Estimate& estimate, const mpi::Communicator& processes,
                             const Output& output) {
    const std::optional<std::string> reason = refusal(estimate, processes);
    output.result(fmt::format("This run needs {}.\n", to_string(estimate)),
                  Json::object({{"packets", estimate.packets},
                                {"memory_mib", estimate.memory_bytes / (1 << 20)},
                                {"cpu_s", estimate.cpu_seconds},
                                {"fits", !reason},
                                {"ranks", estimate.processes},
                                {"gathered_mib", estimate.gathered_bytes / (1 << 20)}}));
    if (reason) output.note("it would be refused: " + *reason);
    return Exit::done;
  }

  void open_files(std::vector<scenario::File> resolved) {
    if (!folder_path_.empty()) folder_.emplace(folder_path_, source_, std::move(resolved));
    if (capture_path_.empty()) return;
    if (results::is_input(capture_path_, source_) || (folder_ && folder_->will_write(capture_path_)))
      throw BadInput(fmt::format("--pcap: '{}' is one of this run's other files", capture_path_));
    capture_.emplace(capture_path_, capture_limit_.value_or(kCaptureLimit));
  }

  static results::Results simulate(const scenario::Scenario& scenario, sim::Options options,
                                   const Output& output) {
    if (!options.processes->leads()) return sim::simulate(scenario, options);
    TimedProgress display{output};
    options.on_progress = [&display](const sim::Progress& progress) {
      display.show(progress.share,
                   fmt::format("{} simulated, {} delivered", format_duration(to_time(progress.now)),
                               format_size(progress.delivered_bytes)));
    };
    return sim::simulate(scenario, options);
  }

  // A full disk or a closed pipe must not cost the other outputs of a long run.
  Exit finish(const scenario::Scenario& scenario, const results::Results& results, const Output& output) {
    std::vector<std::string> problems = results.problems;
    const auto attempt = [&problems](const auto& step) {
      try {
        step();
      } catch (const Error& error) {
        problems.emplace_back(error.what());
      }
    };
    if (folder_) attempt([&] { folder_->save(scenario, results); });
    if (capture_) {
      attempt([&] {
        capture_->finish();
        output.note(capture_->summary());
      });
    }
    if (output.json()) {
      const Json json = results::to_json(scenario, results);
      output.result(
          "", problems.empty() ? json : json.with(Json::object({{"ok", false}, {"error", problems[0]}})));
    } else {
      output.result(results::summary(scenario, results), {});
    }
    for (const std::string& problem : problems) output.note(problem);
    return problems.empty() ? Exit::done : Exit::failed;
  }

  scenario::Source source_;
  std::optional<uint64_t> seed_;
  unsigned threads_ = 0;
  unsigned processes_to_estimate_ = 0;
  bool bytes_ = false;
  bool estimate_only_ = false;
  bool force_ = false;
  std::string folder_path_;
  std::string capture_path_;
  std::string capture_nic_;
  std::optional<uint64_t> capture_limit_;
  std::optional<results::Folder> folder_;
  std::optional<capture::Writer> capture_;
};

}  // namespace

std::unique_ptr<Command> sim_command() { return std::make_unique<SimCommand>(); }

}  // namespace mrc::cli
