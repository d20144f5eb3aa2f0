#include <fmt/core.h>
#include <unistd.h>

#include "base/os/named_descriptor.hpp"
#include "sim/report/report.hpp"
#include "softmrc/error.hpp"
#include "tools/cli/commands/commands.hpp"

namespace mrc::cli {
namespace {

class ReportCommand : public Command {
 public:
  void declare(Options& options) override {
    Options::Declaration& folders =
        options.add("DIR", "", "One or more folders from 'mrc sim --out'",
                    [this](const std::string& text) { folders_.emplace_back(text); });
    folders.required = folders.repeatable = true;
    options.path(
        "--out", "FILE",
        "The page, or - for standard output (default: DIR/report.html, or report.html for several runs)",
        path_);
    options.footer(
        "Examples:\n"
        "  mrc report run1\n"
        "  mrc report run1 run2 --out both.html");
  }

  Exit run(const Output& output) override {
    if (stdout_is_data()) {
      if (!put(stdout, report::to_html(report::report_page(folders_)))) throw Error("cannot write the page");
      return Exit::done;
    }
    if (path_.empty()) path_ = report::default_report_path(folders_);
    const std::string answer = report::write_report(folders_, path_);
    output.result(fmt::format("{}\nThe report is in {}\n", answer, path_),
                  Json::object({{"answer", answer}, {"report", path_}}));
    return Exit::done;
  }

  bool stdout_is_data() const override { return path_ == "-" || named_descriptor(path_) == STDOUT_FILENO; }

 private:
  std::vector<std::filesystem::path> folders_;
  std::string path_;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace mrc::cli
