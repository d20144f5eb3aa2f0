#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/demo_report.hpp"
#include "cli/interruption.hpp"

namespace mrc::cli {
namespace {

class DemoCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("--duration", "TIME", "How long the stream runs (default: 4.5s)",
                [this](const std::string& text) {
                  duration_ = parse_duration(text);
                  if (duration_ < 1s || duration_ > 24h)
                    throw BadInput("'" + text + "' is not from 1s to 24h");
                });
  }

  Exit run(const Output& output) override {
    put(stderr, demo_introduction());
    try {
      const stream::demo::Result result = run_with_progress();
      output.result(demo_text(result), demo_json(result));
      return result.intact() ? Exit::done : Exit::failed;
    } catch (const Error& error) {
      output.note(error.what());
      output.result("", Json::object({{"ok", false}, {"error", error.what()}, {"intact", false}}));
      return Exit::failed;
    }
  }

 private:
  stream::demo::Result run_with_progress() const {
    const DeferredInterruption interruption;
    DemoProgress progress;
    return stream::demo::run({duration_, &interruption.flag(),
                              [&progress](const stream::demo::View& view) { progress.show(view); }});
  }

  Duration duration_ = stream::demo::Plan{}.duration;
};

}  // namespace

std::unique_ptr<Command> demo_command() { return std::make_unique<DemoCommand>(); }

}  // namespace mrc::cli
