#include <fmt/core.h>

#include <filesystem>

#include "base/text/whole_file.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/reference.hpp"

namespace mrc::cli {
namespace {

class CompletionCommand : public Command {
 public:
  void declare(Options& options) override {
    options.footer("An installation has it already. Otherwise:  source <(mrc completion)");
  }

  Exit run(const Output& output) override {
    const std::string script = completion_script(all_commands());
    output.result(script, Json::object({{"script", script}}));
    return Exit::done;
  }
};

class ManualCommand : public Command {
 public:
  void declare(Options& options) override { options.positional("DIR", "An existing folder", folder_); }

  Exit run(const Output& output) override {
    const std::map<std::string, std::string> pages = manual_pages(all_commands());
    for (const auto& [name, text] : pages) {
      WholeFile file(std::filesystem::path(folder_) / name);
      file.write(text);
      file.commit();
    }
    output.result(fmt::format("{} pages are in {}\n", pages.size(), folder_),
                  Json::object({{"pages", pages.size()}}));
    return Exit::done;
  }

 private:
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> completion_command() { return std::make_unique<CompletionCommand>(); }
std::unique_ptr<Command> manual_command() { return std::make_unique<ManualCommand>(); }

}  // namespace mrc::cli
