#include "tools/cli/collective_perf.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/suggest.hpp"
#include "base/core/units.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/cli/progress_display.hpp"
#include "tools/perf/collective_report.hpp"

namespace mrc::cli {
namespace {

// nccl-tests writes its names with underscores.
size_t index_of_name(std::string text, std::span<const std::string_view> names) {
  std::replace(text.begin(), text.end(), '_', '-');
  const auto found = std::find(names.begin(), names.end(), text);
  if (found == names.end())
    throw BadInput(fmt::format("{} is unknown; {}", in_quotes(text), suggest(text, names)));
  return found - names.begin();
}

}  // namespace

void CollectivePerf::declare(Options& options) {
  options.section("Collectives");
  options.add("--collective", "NAME",
              "Measure all-reduce, reduce, reduce-scatter, all-gather, broadcast, gather,\n"
              "scatter, all-to-all, send-receive or barrier, among the ranks of torchrun,\n"
              "mpirun or srun, or else two on this host; --size defaults to 64MiB",
              [this](const std::string& text) {
                const size_t index = index_of_name(text, perf::kCollectiveNames);
                name_ = perf::kCollectiveNames[index];
                plan_.kind = static_cast<group::Kind>(index);
                if (index >= group::kKindNames.size()) plan_.kind.reset();
              });
  const auto add = [&](const char* name, const char* value, const char* help, const Options::Parser& parse) {
    options.add(name, value, help, [this, name, parse](const std::string& text) {
      stray_option_ = name;
      parse(text);
    });
  };
  const auto number = [](const std::string& text, uint32_t least, uint32_t most) {
    return static_cast<uint32_t>(parse_whole_number(text, least, most));
  };
  add("--type", "TYPE", "float16, bfloat16, float32 (default), float64, or int8 to int64 and uint8 to uint64",
      [this](const std::string& text) {
        plan_.type = static_cast<DataType>(index_of_name(text, group::kTypeNames));
      });
  add("--op", "OP", "sum (default), avg, prod, min or max; for integers also and, or and xor",
      [this](const std::string& text) {
        plan_.reduction = static_cast<Reduction>(index_of_name(text, group::kReductionNames));
        has_reduction_ = true;
      });
  add("--root", "RANK", "For reduce, broadcast, gather and scatter (default: 0)",
      [this, number](const std::string& text) {
        plan_.root = number(text, 0, kMaxRanks - 1);
        has_root_ = true;
      });
  add("--iterations", "N", "Timed operations for each size (default: 20)",
      [this, number](const std::string& text) {
        plan_.iterations = number(text, 1, perf::CollectivePlan::kMaxIterations);
      });
  add("--warm-up", "N", "Operations before those (default: 5)", [this, number](const std::string& text) {
    plan_.warm_up = number(text, 0, perf::CollectivePlan::kMaxIterations);
  });
}

bool CollectivePerf::is_wanted() const {
  if (name_.empty() && !stray_option_.empty()) throw BadInput(stray_option_ + " goes with --collective");
  return !name_.empty();
}

Exit CollectivePerf::run(const Shared& shared, const DeviceFlags& flags, const Output& output) {
  if (has_reduction_ && !plan_.reduces()) throw BadInput(fmt::format("{} takes no --op", name_));
  if (has_root_ && !plan_.has_root()) throw BadInput(fmt::format("{} takes no --root", name_));
  plan_.size = shared.size.value_or(plan_.size);
  plan_.sweep = shared.sweep;
  const std::optional<GroupOptions> launched = GroupOptions::from_launcher();
  perf::CollectiveOptions options{launched.value_or(GroupOptions{})};
  options.group.timeout = std::chrono::ceil<std::chrono::milliseconds>(shared.timeout);
  options.group.device = flags.named_device().value_or(flags.device);
  options.group.mtu = flags.connection.mtu;
  if (!launched && !options.group.device->routes.empty())
    throw BadInput(
        "a route file is for one rank: start each with a launcher, or set RANK, WORLD_SIZE and MRC_MEET");
  tools::try_device(*options.group.device);

  // Until the ranks have met there is nothing to lose, so a signal still ends the command at once.
  std::optional<DeferredInterruption> interruption;
  ProgressDisplay display;
  options.on_size = [&](uint64_t size) {
    if (!interruption) interruption.emplace();
    if (options.group.rank == 0) display.show_line(fmt::format("{} of {}", name_, format_size(size)));
  };
  options.is_interrupted = [&] { return interruption && interruption->flag(); };
  const perf::CollectiveResult result =
      launched ? perf::run_collectives(plan_, options) : perf::run_collectives_locally(plan_, options);
  display.clear();
  const perf::CollectiveReport report(name_, plan_, result);
  const std::string fault = report.fault();
  if (!fault.empty()) output.note(fault);
  if (result.rank == 0) return conclude(output, report.text(), report.json(), fault);
  return fault.empty() ? Exit::done : Exit::failed;
}

}  // namespace mrc::cli
