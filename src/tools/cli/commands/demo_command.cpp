#include <fmt/core.h>
#include <unistd.h>

#include "base/os/named_descriptor.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/cli/progress_display.hpp"
#include "tools/demo/display.hpp"
#include "tools/demo/report.hpp"

namespace mrc::cli {
namespace {

class DemoCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add(
        "--pcap", "FILE",
        fmt::format("Capture up to {} frames: the start of each event, and trims", demo::kCaptureLimit),
        [this](const std::string& text) {
          if (text.empty()) throw BadInput("it needs a file name");
          plan_.capture_path = text;
        });
    options.add("--duration", "TIME", "About how long it runs (default: 10s)",
                [this](const std::string& text) {
                  plan_.duration = parse_duration_within(text, 1s, 2min, "1s to 120s");
                });
  }

  Exit run(const Output& output) override {
    put(stderr, demo::introduction());
    try {
      const demo::Result result = run_in_view();
      output.result(result_text(result), result_json(result));
      if (!result.capture_failure.empty()) {
        output.note(result.capture_failure);
      } else if (!plan_.capture_path.empty()) {
        output.note(fmt::format("captured {} frames in {}; `mrc decode` explains them", result.captured,
                                plan_.capture_path));
      }
      return result.intact() && result.capture_failure.empty() ? Exit::done : Exit::failed;
    } catch (const BadInput&) {
      throw;
    } catch (const Error& error) {
      output.note(error.what());
      return conclude(output, "", Json::object({{"intact", false}}), error.what());
    }
  }

  bool stdout_is_data() const override { return named_descriptor(plan_.capture_path) == STDOUT_FILENO; }

 private:
  demo::Result run_in_view() const {
    const DeferredInterruption interruption;
    ProgressDisplay terminal;
    demo::Display display(plan_.duration);
    demo::Plan plan = plan_;
    plan.interrupted = &interruption.flag();
    plan.on_view = [&](const demo::View& view) {
      if (terminal.on_terminal()) return terminal.show(display.draw(view));
      put(stderr, display.log(view));
    };
    return demo::run(plan);
  }

  demo::Plan plan_;
};

}  // namespace

std::unique_ptr<Command> demo_command() { return std::make_unique<DemoCommand>(); }

}  // namespace mrc::cli
