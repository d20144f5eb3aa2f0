#include <utility>

#include "tools/cli/commands/commands.hpp"
#include "tools/cli/transfer.hpp"
#include "tools/common/listening.hpp"
#include "tools/transfer/files.hpp"

namespace mrc::cli {
namespace {

class RecvCommand : public Command {
 public:
  void declare(Options& options) override {
    options.positional("FILE", "Where to put the stream; - is standard output", path_);
    options.text("--listen", "ADDR[:PORT]", "Where to wait for 'mrc send' (default: 127.0.0.1:4971)",
                 listen_);
    transfer_.declare(options);
    options.footer(
        "FILE appears only once it is complete and verified. Anywhere but on loopback the sender must\n"
        "know MRC_TOKEN; if that is unset, a token is made up and printed.\n\n"
        "Example: mrc recv - --listen 0.0.0.0 --planes eth1,eth2 | tar x");
  }

  Exit run(const Output& output) override {
    const auto sink = transfer::open_sink(path_);
    transfer_.hide_progress_if_terminal(sink->descriptor());
    transfer_.run(
        "received",
        [&](const RendezvousOptions& options) {
          return tools::wait_for_peer(listen_, options, output.notes());
        },
        [&sink](Device& device, Rendezvous rendezvous, const transfer::Options& options) {
          return transfer::receive(*sink, device, std::move(rendezvous), options);
        },
        output);
    return Exit::done;
  }

  bool stdout_is_data() const override { return transfer::is_standard_output(path_); }

 private:
  std::string path_;
  std::string listen_;
  Transfer transfer_;
};

}  // namespace

std::unique_ptr<Command> recv_command() { return std::make_unique<RecvCommand>(); }

}  // namespace mrc::cli
