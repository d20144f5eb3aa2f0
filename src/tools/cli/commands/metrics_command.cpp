#include "base/os/clock.hpp"
#include "base/os/processes.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/commands/target_flags.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/watch/metrics.hpp"
#include "tools/watch/metrics_server.hpp"

namespace mrc::cli {
namespace {

class MetricsCommand : public Command {
 public:
  void declare(Options& options) override {
    options.path("--listen", "ADDR[:PORT]",
                 "Where to serve (default: 127.0.0.1:9971); whoever can connect can read", address_);
    options.flag("--once", "Print the metrics and stop", once_);
    flags_.declare(options);
    options.footer("It covers every device of this host unless one is named, and runs until Ctrl-C.");
  }

  Exit run(const Output& output) override {
    if (once_ && !address_.empty()) throw BadInput("give --once or --listen, not both");
    const auto collect = [stores = flags_.watched()] { return watch::collect_metrics(stores()); };
    if (once_) {
      const std::string text = collect();
      output.result(text, Json::object({{"metrics", text}}));
      return Exit::done;
    }
    const DeferredInterruption interruption;
    const watch::MetricsServer server(address_, collect);
    output.result("Serving " + server.url() + '\n', Json::object({{"url", server.url()}}));
    while (!interruption.flag()) wait_for_input({}, monotonic_now() + 1s);
    return Exit::done;
  }

 private:
  TargetFlags flags_;
  std::string address_;
  bool once_ = false;
};

}  // namespace

std::unique_ptr<Command> metrics_command() { return std::make_unique<MetricsCommand>(); }

}  // namespace mrc::cli
