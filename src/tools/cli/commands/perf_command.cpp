#include <optional>

#include "base/core/units.hpp"
#include "tools/cli/collective_perf.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/cli/progress_display.hpp"
#include "tools/common/listening.hpp"
#include "tools/perf/fabric_run.hpp"
#include "tools/perf/perf.hpp"
#include "tools/perf/report.hpp"

namespace mrc::cli {
namespace {

constexpr uint64_t kDefaultPingSize = 8;
// Small enough that a pause between completions shows a fault, and not the length of a write.
constexpr uint64_t kDefaultFabricSize = 64 << 10;
constexpr Duration kDefaultSweepDuration = 500ms;
constexpr Duration kLeastTimeout = 1s;
constexpr Duration kDefaultCollectiveTimeout = 60s;

Duration parse_seconds(const std::string& text) {
  const bool bare = !text.empty() && text.find_first_not_of("0123456789.") == std::string::npos;
  return parse_duration(bare ? text + "s" : text);
}

class PerfCommand : public Command {
 public:
  void declare(Options& options) override {
    options.section("Measurement");
    options.add("--size", "SIZE", "Bytes in a write, up to 1GiB (default: 1MiB, or 8 with --latency)",
                [this](const std::string& text) { size_ = parse_size(text); });
    options.add("--seconds", "S", "Time for each size: 2, 0.5, 100ms (default: 2, or 0.5 with --sweep)",
                [this](const std::string& text) { duration_ = parse_seconds(text); });
    options.flag("--latency", "Time a ping-pong of writes with immediate", plan_.latency);
    options.flag("--sweep", "Measure 8, 16, 32, ... bytes, up to --size (default: 1MiB)", plan_.sweep);
    options.flag("--bidirectional", "Write from both ends at once", plan_.bidirectional);
    options.number("--qps", "Queue pairs, up to 256 (default: 1)", plan_.qps, 1, perf::kMaxQps);
    options.number("--depth", "Writes outstanding on each QP, up to 4096 (default: follows the size)",
                   plan_.depth, 1, perf::kMaxDepth);
    options.add("--fabric", "FILE.toml",
                "Measure through this fabric, run here with its faults; --size defaults to 64KiB",
                [this](const std::string& text) { fabric_file_ = text; });
    collective_.declare(options);
    options.section("Two hosts");
    options.add("--listen", "ADDR[:PORT]", "Serve one run, with the caller's measurement options",
                [this](const std::string& text) { listen_ = text; });
    options.add("--to", "HOST[:PORT]", "Measure against the listener there",
                [this](const std::string& text) { to_ = text; });
    options.add("--timeout", "TIME",
                "Give up on a peer that is absent or silent this long (default: 10s),\n"
                "or on a collective that takes this long (default: 60s)",
                [this](const std::string& text) { timeout_ = parse_duration(text); });
    flags_.declare(options);
    options.footer(
        "Without --listen or --to it starts a second process and measures over loopback.\n"
        "MRC_TOKEN is the secret that hosts share. MRC_MEET is rank 0's HOST[:PORT], if the launcher does "
        "not say.");
  }

  Exit run(const Output& output) override {
    if (timeout() < kLeastTimeout || timeout() > perf::kMaxDuration)
      throw BadInput("--timeout is from 1s to 24h");
    if (collective_.is_wanted()) return run_collective(output);
    const perf::Plan plan = checked_plan();
    std::optional<perf::FabricRun> fabric;
    if (fabric_file_) fabric.emplace(*fabric_file_);
    const perf::Result result = measure(plan, fabric, output);
    const std::string text = result_text(result) + (fabric ? fabric->text(result) : "");
    const Json json = fabric ? result_json(result).with(fabric->json(result)) : result_json(result);
    const std::string_view fault = fault_in(result);
    if (!fault.empty()) output.note(fault);
    return conclude(output, text, json, fault);
  }

 private:
  Duration timeout() const { return timeout_.value_or(perf::Options{}.timeout); }

  Exit run_collective(const Output& output) {
    perf::Plan for_writes = plan_;
    for_writes.sweep = false;
    if (for_writes != perf::Plan{} || duration_ || fabric_file_ || listen_ || to_) {
      throw BadInput(
          "--collective goes without --seconds, --latency, --bidirectional, --qps, --depth, --fabric, "
          "--listen and --to");
    }
    return collective_.run({size_, plan_.sweep, timeout_.value_or(kDefaultCollectiveTimeout)}, flags_,
                           output);
  }

  perf::Plan checked_plan() const {
    if (listen_ && to_) throw BadInput("give --listen at one end and --to at the other, not both");
    if (listen_ && (size_ || duration_ || plan_ != perf::Plan{})) {
      throw BadInput("the calling end chooses what to measure; give those options with --to");
    }
    if (!flags_.device.routes.empty() && !listen_ && !to_)
      throw BadInput("--routes needs another host: give --listen or --to");
    if (fabric_file_ && (listen_ || to_ || !flags_.device.planes.empty()))
      throw BadInput("--fabric runs both ends here, so it goes without --listen, --to and --planes");
    perf::Plan plan = plan_;
    if (fabric_file_ && !plan.sweep) plan.size = kDefaultFabricSize;
    plan.size = size_.value_or(plan.latency && !plan.sweep ? kDefaultPingSize : plan.size);
    plan.duration = duration_.value_or(plan.sweep ? kDefaultSweepDuration : plan.duration);
    plan.burst = flags_.device.burst;
    plan.validate();
    return plan;
  }

  std::optional<Rendezvous> meet(const Output& output) const {
    if (!listen_ && !to_) return std::nullopt;
    const RendezvousOptions options{.timeout = std::chrono::ceil<std::chrono::milliseconds>(timeout())};
    return listen_ ? tools::wait_for_peer(*listen_, options, output.notes())
                   : Rendezvous::dial(*to_, options);
  }

  perf::Result measure(const perf::Plan& plan, std::optional<perf::FabricRun>& fabric,
                       const Output& output) const {
    const DeviceOptions device =
        listen_ || to_ ? flags_.named_device().value_or(flags_.device) : flags_.device;
    if (!fabric) tools::try_device(device);
    std::optional<Rendezvous> rendezvous = meet(output);
    const DeferredInterruption interruption;
    ProgressDisplay display;
    perf::Options options{device, flags_.connection, timeout(), &interruption.flag()};
    if (display.on_terminal()) {
      options.on_progress = [&display](const perf::Progress& progress) {
        display.show_line(progress_line(progress));
      };
    }
    if (fabric) return fabric->run(plan, options);
    if (!rendezvous) return perf::run_locally(plan, options);
    return listen_ ? perf::serve(std::move(*rendezvous), options)
                   : perf::call(std::move(*rendezvous), plan, options);
  }

  perf::Plan plan_;
  std::optional<uint64_t> size_;
  std::optional<Duration> duration_;
  std::optional<std::string> listen_;
  std::optional<std::string> to_;
  std::optional<std::string> fabric_file_;
  std::optional<Duration> timeout_;
  CollectivePerf collective_;
  DeviceFlags flags_;
};

}  // namespace

std::unique_ptr<Command> perf_command() { return std::make_unique<PerfCommand>(); }

}  // namespace mrc::cli
