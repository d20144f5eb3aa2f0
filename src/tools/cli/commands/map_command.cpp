#include <fmt/core.h>

#include <cstdlib>

#include "base/core/units.hpp"
#include "base/text/words.hpp"
#include "fabric/mapper/probe.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/lab/lab_client.hpp"
#include "tools/lab/lab_site.hpp"
#include "tools/map/report.hpp"

namespace mrc::cli {
namespace {

class MapCommand : public Command {
 public:
  void declare(Options& options) override {
    options.flag("--watch", "Go on until interrupted, and keep the denylist up to date", orders_.watch);
    options.add("--deny", "", "Write a check's verdict to the denylist",
                [this](const std::string&) { deny_ = true; });
    options.add("--no-deny", "", "Watch without touching the denylist",
                [this](const std::string&) { deny_ = false; });
    declare_time(options, "--duration",
                 "How long to probe (default: 512 to 2,048 rounds, or for good with --watch)",
                 orders_.duration);

    options.section("Where");
    options.text("--name", "LAB", "Probe from every host of this lab (default: $MRC_LAB, or 'default')",
                 lab_);
    options.path("--routes", "FILE", "Probe from this node alone (default: $MRC_ROUTES)", routes_);
    options.path("--fabric", "FILE", "The scenario of that node's fabric (default: $MRC_FABRIC)", fabric_);

    options.section("Probing");
    options.add(
        "--budget", "SHARE", "The most that probes may take of any link (default: 0.1%)",
        [this](const std::string& text) { orders_.budget = fabric::checked_probe_share(parse_share(text)); });
    declare_time(options, "--interval", "Between a watch's routine probes of a link (default: 4 rounds)",
                 orders_.interval);
    declare_time(options, "--timeout", "After which a probe is lost (default: 500ms)", orders_.timeout);
    declare_time(options, "--hold", "For which a repaired part must be clean (default: 1s)", orders_.hold);
    options.footer(
        "A check exits with 0 if it finds nothing wrong, and otherwise with 1:\n"
        "  mrc map && start-the-job");
  }

  Exit run(const Output& output) override {
    if (orders_.interval && !orders_.watch)
      throw BadInput("--interval needs --watch; a check probes in every round");
    const DeferredInterruption interruption;
    map::Site site = open_site();
    orders_.deny = deny_.value_or(orders_.watch);
    orders_.interrupted = &interruption.flag();
    orders_.say = output.notes();
    const std::string from =
        site.check_running ? mrc::counted(site.nics.size(), "NIC") : site.attachments.front()->routes.name;
    output.note(fmt::format("{} from {}", orders_.watch ? "watching" : "probing", from));

    const map::Findings findings = probe_fabric(site, orders_);
    const std::string objection = orders_.watch ? "" : findings.objection();
    const Exit exit =
        conclude(output, findings_text(findings, site), findings_json(findings, site), objection);
    if (!objection.empty() && findings.suspects.empty()) output.note(objection);
    if (!findings.denied.empty())
      output.note("the denylist stays as it is until the next --watch or --deny finds the parts repaired");
    return exit;
  }

 private:
  template <class Target>
  static void declare_time(Options& options, const char* name, const char* help, Target& target) {
    options.add(name, "TIME", help, [&target](const std::string& text) {
      target = parse_duration_within(text, 20ms, 365 * 24h, "20ms to a year");
    });
  }

  static std::string or_variable(const std::string& given, const char* variable) {
    const char* const value = std::getenv(variable);
    return given.empty() && value != nullptr ? value : given;
  }

  map::Site open_site() const {
    if (!lab_.empty() && !routes_.empty()) throw BadInput("give --name or --routes, not both");
    const std::string routes = lab_.empty() ? or_variable(routes_, "MRC_ROUTES") : "";
    if (routes.empty()) {
      if (!fabric_.empty()) throw BadInput("--fabric goes with --routes; a lab knows its own");
      return lab::site_of(lab_.empty() ? lab::lab_from_environment() : lab_);
    }
    const std::string fabric = or_variable(fabric_, "MRC_FABRIC");
    if (fabric.empty())
      throw BadInput("a route file does not describe the whole fabric; add --fabric FILE.toml");
    return map::Site::of_node(routes, fabric);
  }

  map::Orders orders_;
  std::optional<bool> deny_;
  std::string lab_;
  std::string routes_;
  std::string fabric_;
};

}  // namespace

std::unique_ptr<Command> map_command() { return std::make_unique<MapCommand>(); }

}  // namespace mrc::cli
