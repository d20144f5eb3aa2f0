#include <fmt/core.h>

#include "base/core/units.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/lab/lab_client.hpp"
#include "tools/lab/lab_process.hpp"
#include "tools/lab/report.hpp"

namespace mrc::cli {
namespace {

using lab::Request;

constexpr uint64_t kLargestCapture = 1'000'000'000;
constexpr Duration kLongestFault = 8760h;
constexpr std::string_view kPlaces = "all, p2, p2.leaf5, p2.spine3, p2.leaf5-spine3, nic7 or nic7.p2";

class LabCommand : public Command {
 protected:
  void declare_name(Options& options) {
    options.text("--name", "LAB", "Which lab (default: $MRC_LAB, or 'default')", name_);
  }
  lab::LabClient call() const { return lab::LabClient(name_); }

  std::string name_ = lab::lab_from_environment();
};

// A capture that broke off is work left undone.
Exit report_end(const lab::LabStatus& last, const Output& output) {
  return conclude(output, down_text(last), status_json(last), last.capture.error);
}

class UpCommand : public LabCommand {
 public:
  void declare(Options& options) override {
    options.positional("FILE",
                       "A scenario; its [fabric] and [[fault]] tables are used. Or a folder of 'mrc plan'",
                       lab_.file);
    declare_name(options);
    options.add("--link", "KIND", "veth (default), or memory: no namespaces, and only MRC between hosts",
                [this](const std::string& text) {
                  if (text != "veth" && text != "memory") throw BadInput("choose veth or memory");
                  lab_.link = text == "veth" ? lab::LabOptions::Link::veth : lab::LabOptions::Link::memory;
                });
    options.flag("--foreground", "Stay until the lab is taken down; Ctrl-C does that too", lab_.foreground);
    options.text("--pcap", "FILE", "Capture frames on every link", lab_.capture_path);
    options.number("--pcap-limit", "Stop capturing after this many frames (default: 100000)",
                   lab_.capture_limit, 1, kLargestCapture);
    options.footer(fmt::format("A lab has up to {} hosts and {} NIC links, or {} hosts with --link memory.",
                               lab::kMaxVethHosts, lab::kMaxVeths, lab::kMaxMemoryHosts));
  }

  Exit run(const Output& output) override {
    lab_.name = name_;
    lab::LabProcess process(lab_);
    const DeferredInterruption interruption;
    output.result(welcome_text(process.first_status()), status_json(process.first_status()));
    if (!lab_.foreground) return Exit::done;
    // The result has been given, and the end is only news.
    return report_end(process.wait(interruption.flag()), Output("mrc lab up", false, stderr));
  }

 private:
  lab::LabOptions lab_;
};

class ExecCommand : public LabCommand {
 public:
  void declare(Options& options) override {
    options.positional("NIC", "The host: nic0, nic1, ...", nic_);
    declare_name(options);
    options.program(command_);
    options.footer(
        "The program follows '--':  mrc lab exec nic0 -- ping -c 3 nic1\n"
        "It gets MRC_ROUTES, MRC_TOKEN, MRC_LAB, MRC_HOST, MRC_STATE_DIR and MRC_FABRIC.\n"
        "Its exit status becomes this command's.");
  }

  Exit run(const Output& output) override {
    if (command_.empty()) throw BadInput(fmt::format("name a program: mrc lab exec {} -- PROGRAM...", nic_));
    const lab::ProgramEnd end = call().exec(nic_, command_);
    if (!end.remark.empty()) output.failure(end.remark);
    lab::exit_like(end);
  }

  bool stdout_is_data() const override { return true; }

 private:
  std::string nic_;
  std::vector<std::string> command_;
};

class FaultCommand : public LabCommand {
 public:
  void declare(Options& options) override {
    options.positional("WHERE", std::string(kPlaces), request_.where);
    options.positional("KIND", "down, silent, flap, loss, slow or reboot", request_.kind);
    declare_amount(options, "--loss", "SHARE", "loss", "the share of frames lost (default: 1%)");
    declare_amount(options, "--rate", "RATE", "slow", "what is left: 100Mb/s, 25% (default: 10%)");
    declare_amount(options, "--period", "TIME", "flap", "from one fall to the next");
    options.add("--down-for", "TIME", "For flap: how long each fall lasts (default: half the period)",
                [this](const std::string& text) { request_.down_for = parse_span(text); });
    options.add("--for", "TIME", "Heal by itself after this long",
                [this](const std::string& text) { request_.lasting = parse_span(text); });
    declare_name(options);
    options.footer("'down' takes the carrier away. 'silent' drops everything and leaves the carrier.");
  }

  Exit run(const Output& output) override {
    if (request_.down_for > 0s) options_used_.emplace_back("--down-for", "flap");
    check_options_fit_kind();
    const lab::FaultStatus fault = call().ask(request_).changed.at(0);
    output.result(fault_text(fault) + '\n', fault_json(fault));
    return Exit::done;
  }

 private:
  static Duration parse_span(const std::string& text) {
    const Duration span = parse_duration(text);
    if (span <= 0s || span > kLongestFault) throw BadInput("give a time above 0 and up to a year");
    return span;
  }

  void declare_amount(Options& options, const char* name, const char* value, std::string_view kind,
                      std::string_view help) {
    options.add(name, value, fmt::format("For {}: {}", kind, help),
                [this, name, kind](const std::string& text) {
                  if (text.empty()) throw BadInput("the value is empty");
                  request_.amount = text;
                  options_used_.emplace_back(name, kind);
                });
  }

  void check_options_fit_kind() const {
    const std::string_view kind = to_string(fabric::parse_fault_kind(request_.kind));
    for (const auto& [option, its_kind] : options_used_) {
      if (its_kind != kind) throw BadInput(fmt::format("{} is for '{}', not '{}'", option, its_kind, kind));
    }
  }

  Request request_{Request::Verb::fault};
  std::vector<std::pair<std::string_view, std::string_view>> options_used_;  // each with its kind of fault
};

class HealCommand : public LabCommand {
 public:
  void declare(Options& options) override {
    options.positional("WHERE", fmt::format("Ends the faults on and within it: {}", kPlaces), where_);
    declare_name(options);
  }

  Exit run(const Output& output) override {
    lab::LabClient client = call();
    const std::vector<lab::FaultStatus> healed = client.ask({Request::Verb::heal, where_}).changed;
    const std::vector<lab::FaultStatus> left = client.status().faults;
    output.result(heal_text(where_, healed, left),
                  Json::object({{"healed", faults_json(healed)}, {"faults", faults_json(left)}}));
    return Exit::done;
  }

 private:
  std::string where_;
};

class StatusCommand : public LabCommand {
 public:
  void declare(Options& options) override {
    options.text("WHERE", "", fmt::format("Whose counters: {}", kPlaces), where_);
    declare_name(options);
  }

  Exit run(const Output& output) override {
    const lab::LabStatus status = call().status(where_);
    output.result(status_text(status), status_json(status));
    return Exit::done;
  }

 private:
  std::string where_ = "all";
};

class RoutesCommand : public LabCommand {
 public:
  void declare(Options& options) override {
    options.positional("NIC", "The host: nic0, nic1, ...", nic_);
    declare_name(options);
  }

  Exit run(const Output& output) override {
    const lab::HostEntry entry = call().ask({Request::Verb::routes, nic_}).entry;
    output.result(entry.routes, Json::object({{"host", entry.host}, {"routes", entry.routes}}));
    return Exit::done;
  }

 private:
  std::string nic_;
};

class ListCommand : public Command {
 public:
  void declare(Options& /*options*/) override {}

  Exit run(const Output& output) override {
    const std::vector<lab::LabStatus> labs = lab::list_labs();
    output.result(list_text(labs), list_json(labs));
    return Exit::done;
  }
};

class DownCommand : public LabCommand {
 public:
  void declare(Options& options) override { declare_name(options); }
  Exit run(const Output& output) override { return report_end(call().down(), output); }
};

}  // namespace

std::vector<CommandEntry> lab_commands() {
  return {
      {"lab", "Run a live fabric on this machine, and break it", nullptr},
      {"lab up", "Start a fabric and its hosts", make_command<UpCommand>},
      {"lab exec", "Run a program on a host", make_command<ExecCommand>},
      {"lab fault", "Break a link, a switch, a NIC or a plane", make_command<FaultCommand>},
      {"lab heal", "End faults", make_command<HealCommand>},
      {"lab status", "Show hosts, faults and counters", make_command<StatusCommand>},
      {"lab routes", "Print a host's route file", make_command<RoutesCommand>},
      {"lab list", "List your running labs", make_command<ListCommand>},
      {"lab down", "End the lab and all that runs in it", make_command<DownCommand>},
  };
}

}  // namespace mrc::cli
