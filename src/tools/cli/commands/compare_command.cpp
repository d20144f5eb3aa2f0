#include "tools/cli/commands/commands.hpp"
#include "tools/cli/commands/study_command.hpp"

namespace mrc::cli {
namespace {

class CompareCommand : public StudyCommand<study::Comparison, study::ComparisonPlan> {
 public:
  void declare(Options& options) override {
    declare_source(options, plan().source);
    options.add("--qps", "A,B", "The QPs of each flow that RoCE tries (default: 1,16)",
                [this](const std::string& text) { plan().qps = study::parse_values(text); });
    options.add("--dcqcn", "A,B", "The profiles that it tries (default: hpcc,nvidia,off; also original)",
                [this](const std::string& text) { plan().profiles = study::parse_values(text); });
    options.flag("--same-fabric", "Give RoCE the scenario's planes, and not one at the NIC's full rate",
                 plan().same_fabric);
    declare_common(options, "the results in mrc/ and roce/, and report.html");
    options.footer(
        "Example:\n"
        "  mrc compare scenario.toml --out both");
  }

  Exit run_on(mpi::Communicator& processes, const Output& output) override {
    plan().details = saves();
    return StudyCommand::run_on(processes, output);
  }
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace mrc::cli
