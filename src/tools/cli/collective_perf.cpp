#include "tools/cli/collective_perf.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/suggest.hpp"
#include "base/core/units.hpp"
#include "base/text/table.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/cli/progress_display.hpp"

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

class CollectiveReport {
 public:
  CollectiveReport(std::string_view name, const perf::CollectivePlan& plan,
                   const perf::CollectiveResult& result)
      : name_(name),
        type_(group::kTypeNames[static_cast<size_t>(plan.type)]),
        reduction_(plan.reduces() ? group::kReductionNames[static_cast<size_t>(plan.reduction)] : "none"),
        root_(plan.has_root() ? static_cast<int>(plan.root) : -1),
        plan_(plan),
        result_(result) {
    unsigned timings = 0;
    for (const perf::CollectiveRow& row : result.rows) {
      for (const std::optional<perf::Timing>& timing : {row.out_of_place, row.in_place}) {
        if (!timing) continue;
        wrong_ += timing->wrong;
        mean_bus_rate_ += (timing->bus_bytes_per_second - mean_bus_rate_) / ++timings;
      }
    }
  }

  std::string fault() const {
    return wrong_ != 0 ? fmt::format("{} elements of the results are wrong", wrong_) : result_.failure;
  }

  // Every line but the figures begins with '#', as readers of nccl-tests' output expect.
  std::string text() const {
    std::vector<std::vector<std::string>> rows{
        {"#", "", "", "", "", "", "out-of-place", "", "", "", "in-place", "", "", ""},
        {"#", "size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong", "time", "algbw",
         "busbw", "#wrong"},
        {"#", "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)", "(GB/s)",
         ""}};
    for (const perf::CollectiveRow& row : result_.rows) {
      rows.push_back({"", std::to_string(row.size), std::to_string(row.count), type_, reduction_,
                      std::to_string(root_)});
      for (const std::optional<perf::Timing>& timing : {row.out_of_place, row.in_place})
        for (const std::string& cell : cells_of(timing)) rows.back().push_back(cell);
    }
    const size_t planes = result_.device.planes.size();
    return fmt::format(
        "# {} on {} rank{} and {} plane{}; {} iterations after {} to warm up\n#\n{}"
        "# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:.4g}\n",
        name_, result_.ranks, result_.ranks == 1 ? "" : "s", planes, planes == 1 ? "" : "s", plan_.iterations,
        plan_.warm_up, format_table(rows, 1), wrong_, wrong_ == 0 ? "OK" : "FAILED", mean_bus_rate_ / 1e9);
  }

  Json json() const {
    std::vector<Json> rows;
    rows.reserve(result_.rows.size());
    for (const perf::CollectiveRow& row : result_.rows) {
      rows.push_back(Json::object({{"size", row.size},
                                   {"count", row.count},
                                   {"out_of_place", json_of(row.out_of_place)},
                                   {"in_place", json_of(row.in_place)}}));
    }
    std::vector<Json> planes;
    planes.reserve(result_.device.planes.size());
    for (const PlaneStatistics& plane : result_.device.planes) {
      planes.push_back(Json::object({{"address", plane.address},
                                     {"sent_bytes", plane.sent_bytes},
                                     {"received_bytes", plane.received_bytes},
                                     {"lost", plane.lost}}));
    }
    const Json object = Json::object({{"collective", name_},
                                      {"ranks", result_.ranks},
                                      {"type", type_},
                                      {"redop", reduction_},
                                      {"root", root_},
                                      {"iterations", plan_.iterations},
                                      {"intact", wrong_ == 0},
                                      {"encrypted", result_.device.decrypted != 0},
                                      {"mean_busbw_gbytes_per_s", mean_bus_rate_ / 1e9},
                                      {"sizes", rows},
                                      {"planes", planes}});
    return fault().empty() ? object : Json::object({{"ok", false}, {"error", fault()}}).with(object);
  }

 private:
  static std::array<std::string, 4> cells_of(const std::optional<perf::Timing>& timing) {
    if (!timing) return {"N/A", "N/A", "N/A", "N/A"};
    return {fmt::format("{:.1f}", to_seconds(timing->time) * 1e6),
            fmt::format("{:.3f}", timing->algorithm_bytes_per_second / 1e9),
            fmt::format("{:.3f}", timing->bus_bytes_per_second / 1e9), std::to_string(timing->wrong)};
  }

  static Json json_of(const std::optional<perf::Timing>& timing) {
    if (!timing) return {};
    return Json::object({{"time_us", static_cast<double>(timing->time.count()) / 1e3},
                         {"algbw_gbytes_per_s", timing->algorithm_bytes_per_second / 1e9},
                         {"busbw_gbytes_per_s", timing->bus_bytes_per_second / 1e9},
                         {"wrong", timing->wrong}});
  }

  std::string_view name_;
  std::string type_;
  std::string reduction_;
  int root_;
  const perf::CollectivePlan& plan_;
  const perf::CollectiveResult& result_;
  uint64_t wrong_ = 0;
  double mean_bus_rate_ = 0;
};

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
    return static_cast<uint32_t>(Options::parse_number(text, least, most));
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
  try_device(*options.group.device);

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
  const CollectiveReport report(name_, plan_, result);
  if (result.rank == 0) output.result(report.text(), report.json());
  if (report.fault().empty()) return Exit::done;
  output.note(report.fault());
  return Exit::failed;
}

}  // namespace mrc::cli
