#include <unistd.h>

#include "base/os/clock.hpp"
#include "base/os/processes.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/commands/target_flags.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/cli/progress_display.hpp"
#include "tools/watch/top.hpp"

namespace mrc::cli {
namespace {

class TopCommand : public Command {
 public:
  void declare(Options& options) override {
    options.duration("--interval", "Between looks, over which rates are taken (default: 1s)", interval_);
    options.add("--count", "N", "Print this many reports and stop; 0 for no end",
                [this](const std::string& text) { count_ = parse_whole_number(text, 0, UINT32_MAX); });
    options.add("--once", "", "The same as --count 1", [this](const std::string&) { count_ = 1; });
    flags_.declare(options);
    options.footer(
        "It shows every device of this host unless one is named. On a terminal it redraws until Ctrl-C;\n"
        "elsewhere, and with --json, it prints one report.");
  }

  Exit run(const Output& output) override {
    if (interval_ < 10ms || interval_ > 24h) throw BadInput("the interval must be from 10ms to 24 hours");
    const auto stores = flags_.watched();
    const ProgressDisplay display;
    const bool live = !count_ && !output.json() && display.on_terminal() && isatty(STDOUT_FILENO) == 1;
    const uint64_t reports = count_.value_or(live ? 0 : 1);
    const DeferredInterruption interruption;
    watch::Census before = watch::Census::take(stores());
    if (live) display.fill_screen(view_activity({}, before).text);
    for (uint64_t made = 0; reports == 0 || made < reports; ++made) {
      const Time end = monotonic_now() + interval_;
      while (!interruption.flag() && monotonic_now() < end)
        wait_for_input({}, std::min(end, monotonic_now() + 1s));
      if (interruption.flag() && reports == 0) break;
      if (interruption.flag()) throw Error("interrupted");
      watch::Census now = watch::Census::take(stores());
      const ctl::View view = view_activity(before, now);
      if (live) display.fill_screen(view.text);
      if (!live) output.result((made == 0 ? "" : "\n") + view.text, view.json);
      before = std::move(now);
    }
    return Exit::done;
  }

 private:
  TargetFlags flags_;
  Duration interval_ = 1s;
  std::optional<uint64_t> count_;
};

}  // namespace

std::unique_ptr<Command> top_command() { return std::make_unique<TopCommand>(); }

}  // namespace mrc::cli
