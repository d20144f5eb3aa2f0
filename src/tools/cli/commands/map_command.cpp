#include <fmt/core.h>

#include <cstdlib>

#include "base/core/units.hpp"
#include "base/text/words.hpp"
#include "fabric/mapper/findings.hpp"
#include "fabric/mapper/probe.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/interruption.hpp"
#include "tools/lab/lab_client.hpp"
#include "tools/lab/lab_site.hpp"
#include "tools/map/probe_loop.hpp"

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
    orders_.say = [&output](const std::string& news) { output.note(news); };
    const std::string from =
        site.check_running ? mrc::counted(site.nics.size(), "NIC") : site.attachments.front()->routes.name;
    output.note(fmt::format("{} from {}", orders_.watch ? "watching" : "probing", from));

    const map::Findings findings = probe_fabric(site, orders_);
    const std::string objection = orders_.watch ? "" : findings.objection();
    output.result(text_of(findings, site), json_of(findings, site, objection));
    if (!objection.empty() && findings.suspects.empty()) output.note(objection);
    if (!findings.denied.empty())
      output.note("the denylist stays as it is until the next --watch or --deny finds the parts repaired");
    return objection.empty() ? Exit::done : Exit::failed;
  }

 private:
  template <class Target>
  static void declare_time(Options& options, const char* name, const char* help, Target& target) {
    options.add(name, "TIME", help, [&target](const std::string& text) {
      const Duration time = parse_duration(text);
      if (time < 20ms || time > 365 * 24h) throw BadInput("'" + text + "' is not from 20ms to a year");
      target = time;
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

  static std::string text_of(const map::Findings& findings, const map::Site& site) {
    const std::string table = table_of(findings.suspects, findings.lifted);
    const mapper::Totals& totals = findings.totals;
    return fmt::format(
        "{}\n{}\n{} over {} of {} in {}: {} lost{}\n", verdict_of(findings.suspects, totals),
        table.empty() ? "" : '\n' + table, mrc::counted(totals.probes, "probe"),
        format_count(findings.links_covered), mrc::counted(site.fabric.topology.link_count(), "link"),
        format_duration(findings.elapsed), format_count(totals.lost),
        totals.set_aside == 0 ? ""
                              : fmt::format(", {} set aside for congestion", format_count(totals.set_aside)));
  }

  static Json json_of(const map::Findings& findings, const map::Site& site, const std::string& objection) {
    const Json outcome = objection.empty() ? Json::object({{"ok", true}})
                                           : Json::object({{"ok", false}, {"error", objection}});
    const Json work = Json::object({{"round_us", to_seconds(findings.round_time) * 1e6},
                                    {"lifted", mapper::to_json(findings.lifted)},
                                    {"agents", site.nics.size()},
                                    {"links", site.fabric.topology.link_count()},
                                    {"links_covered", findings.links_covered},
                                    {"seconds", to_seconds(findings.elapsed)}});
    return outcome.with(
        Json::object({{"suspects", mapper::to_json(findings.suspects)},
                      {"denied", std::vector<Json>(findings.denied.begin(), findings.denied.end())},
                      {"mapper", mapper::to_json(findings.totals).with(work)}}));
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
