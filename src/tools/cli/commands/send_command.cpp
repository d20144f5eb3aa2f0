#include <utility>

#include "tools/cli/commands/commands.hpp"
#include "tools/cli/transfer.hpp"
#include "tools/transfer/files.hpp"

namespace mrc::cli {
namespace {

class SendCommand : public Command {
 public:
  void declare(Options& options) override {
    options.positional("FILE", "What to send; - is standard input", path_);
    options.text("--to", "HOST[:PORT]", "Where 'mrc recv' listens (default port: 4971)", to_).required = true;
    transfer_.declare(options);
    options.footer(
        "MRC_TOKEN must hold the receiver's token, if it has one.\n\n"
        "Example: tar c photos | MRC_TOKEN=... mrc send - --to node2 --planes eth1,eth2");
  }

  Exit run(const Output& output) override {
    const auto source = transfer::open_source(path_);
    transfer_.hide_progress_if_terminal(source->descriptor());
    transfer_.run(
        "sent", [this](const RendezvousOptions& options) { return Rendezvous::dial(to_, options); },
        [&source](Device& device, Rendezvous rendezvous, const transfer::Options& options) {
          return transfer::send(*source, device, std::move(rendezvous), options);
        },
        output);
    return Exit::done;
  }

 private:
  std::string path_;
  std::string to_;
  Transfer transfer_;
};

}  // namespace

std::unique_ptr<Command> send_command() { return std::make_unique<SendCommand>(); }

}  // namespace mrc::cli
