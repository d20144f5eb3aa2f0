// `mrc ctl`: what its members share, and those for ports, denials and drains.

#include <fmt/core.h>

#include <algorithm>

#include "base/text/words.hpp"
#include "device/control/messages.hpp"
#include "fabric/model/element.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/commands/ctl_command.hpp"
#include "tools/ctl/edits.hpp"

namespace mrc::cli {
namespace {

void add_uptake(control::Uptake& total, const control::Uptake& more) {
  total.applied += more.applied;
  total.silent.insert(total.silent.end(), more.silent.begin(), more.silent.end());
  total.warnings.insert(total.warnings.end(), more.warnings.begin(), more.warnings.end());
}

std::string with_commas(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + printable_name(name);
  return text;
}

class CtlShow : public CtlCommand {
  void declare(Options& options) override { flags_.declare(options); }
  Exit control(const Output& output) override {
    show(output, ctl::view_device);
    return Exit::done;
  }
};

template <bool kDenies>
class CtlDeny : public CtlCommand {
  void declare(Options& options) override {
    declare_names(options, "WHAT", "Ports such as p2, and EVs as 'mrc ctl ev' lists them", names_);
    options.number("--profile", "The EV profile that the EVs are in (default: 0)", profile_, 0, UINT64_MAX);
    if (kDenies) options.flag("--force", "Even if that leaves nothing to send on", force_);
    flags_.declare(options);
  }

  Exit control(const Output& output) override {
    const control::Uptake uptake = change([this](control::State& state, const ctl::Target& target) {
      ctl::set_denied(state, target, names_, profile_, kDenies);
      if (kDenies && !force_) ctl::require_a_path(state, target);
    });
    return report(output, (kDenies ? "Denied " : "Allowed ") + with_commas(names_), uptake);
  }

  std::vector<std::string> names_;
  control::ProfileId profile_ = control::kDefaultProfile;
  bool force_ = false;
};

class CtlDrain : public CtlCommand {
  void declare(Options& options) override {
    declare_names(options, "WHERE", "p2, p2.leaf5, p2.spine3, p2.leaf5-spine3 or nic7.p2", names_);
    options.text("--reason", "TEXT", "For 'mrc ctl show' to tell others", reason_);
    flags_.declare(options);
    flags_.declare_fabric(options);
    options.footer("A device chooses only the paths of what it sends, so drain on every host.");
  }

  Exit control(const Output& output) override {
    const std::optional<fabric::FabricConfig> fabric = flags_.fabric();
    const control::Uptake uptake = change([&](control::State& state, const ctl::Target& target) {
      for (std::string& name : names_)
        name = ctl::drain(state, target, fabric ? &*fabric : nullptr, name, reason_);
    });
    for (const std::string& name : names_) {
      const auto is_about_it = [&](const std::string& warning) {
        return warning.find(' ' + name + ' ') != warning.npos;
      };
      if (std::any_of(uptake.warnings.begin(), uptake.warnings.end(), is_about_it))
        return report(output, "Stored the drain", uptake, name + " still carries traffic");
    }
    return report(output, "Drained " + with_commas(names_), uptake);
  }

  std::vector<std::string> names_;
  std::string reason_;
};

class CtlUndrain : public CtlCommand {
  void declare(Options& options) override {
    declare_names(options, "WHERE", "As 'mrc ctl show' lists it", names_);
    options.flag("--mapper", "Lift the mapper's drain, and not an operator's", mappers_);
    flags_.declare(options);
    flags_.declare_fabric(options);
  }

  Exit control(const Output& output) override {
    using Author = control::Drain::Author;
    const Author author = mappers_ ? Author::mapper : Author::administrator;
    const std::optional<fabric::FabricConfig> fabric = flags_.fabric();
    std::set<std::string> lifted;
    std::set<std::string> kept;
    for (std::string& name : names_) name = fabric ? to_string(parse_element(name, fabric->topology)) : name;
    const control::Uptake uptake = change([&](control::State& state, const ctl::Target& /*target*/) {
      for (const std::string& name : names_) {
        if (state.undrain(name, author)) lifted.insert(name);
      }
      for (const control::Drain& drain : state.drains) kept.insert(drain.name);
    });
    for (const std::string& name : names_) {
      if (kept.contains(name))
        output.note(fmt::format("{} stays drained by {}", name,
                                mappers_ ? "an operator" : "the mapper; see --mapper"));
      if (!lifted.contains(name) && !kept.contains(name))
        output.note(printable_name(name) + " was not drained");
    }
    return report(
        output,
        lifted.empty() ? "Nothing changed" : "Undrained " + with_commas({lifted.begin(), lifted.end()}),
        uptake);
  }

  std::vector<std::string> names_;
  bool mappers_ = false;
};

class CtlDscp : public CtlCommand {
  void declare(Options& options) override {
    options.number("--trimmed", "The DSCP that switches give a packet that they trim", trimmed_, 0, kLast);
    options.number("--last-hop", "The same on the last hop (default: no other)", last_hop_, 0, kLast);
    options.flag("--default", "Go back to the route file's", to_default_);
    flags_.declare(options);
  }

  Exit control(const Output& output) override {
    if (to_default_ ? trimmed_ <= kLast || last_hop_ <= kLast : trimmed_ > kLast)
      throw BadInput("give either --trimmed or --default");
    const control::Uptake uptake = change([this](control::State& state, const ctl::Target& /*target*/) {
      state.trim_dscps = {trimmed_, last_hop_ <= kLast ? last_hop_ : trimmed_};
      if (to_default_) state.trim_dscps.reset();
    });
    return report(output, "Set the DSCPs of trimmed packets", uptake);
  }

  static constexpr uint8_t kLast = 63;
  uint8_t trimmed_ = UINT8_MAX;
  uint8_t last_hop_ = UINT8_MAX;
  bool to_default_ = false;
};

class CtlReset : public CtlCommand {
  void declare(Options& options) override { flags_.declare(options); }
  Exit control(const Output& output) override {
    control::Uptake uptake;
    for (const ctl::Target& target : flags_.targets()) {
      if (const auto kept = target.store.reset())
        output.note("the unreadable state is kept as " + kept->string());
      add_uptake(uptake, announce_change(target.store));
    }
    return report(output, "Reset to the defaults", uptake);
  }
};

}  // namespace

Exit CtlCommand::run(const Output& output) {
  if (flags_.names_nothing()) {
    const control::Store own = flags_.targets().front().store;
    if (const std::optional<control::Store> other = ctl::busier_device(own))
      output.note(fmt::format(
          "this is about {}, which is idle; for {}, which is in use, give its --planes or --routes",
          to_string(own.device()), to_string(other->device())));
  }
  try {
    return control(output);
  } catch (const control::Failure& failure) {
    if (failure.code() == EINVAL || failure.code() == ENOENT || failure.code() == E2BIG)
      throw BadInput(failure.what());
    throw;
  }
}

void CtlCommand::declare_names(Options& options, const char* name, const char* help,
                               std::vector<std::string>& names) {
  Options::Declaration& declared =
      options.add(name, "", help, [&names](const std::string& text) { names.push_back(text); });
  declared.required = declared.repeatable = true;
}

void CtlCommand::show(const Output& output, const std::function<ctl::View(const ctl::Target&)>& view) const {
  std::string text;
  std::vector<Json> devices;
  for (const ctl::Target& target : flags_.targets()) {
    const ctl::View one = view(target);
    text += (text.empty() ? "" : "\n") + one.text;
    devices.push_back(one.json);
  }
  output.result(text, Json::object({{"devices", devices}}));
}

control::Uptake CtlCommand::change(const Edit& edit) const {
  const std::vector<ctl::Target> targets = flags_.targets();
  for (const ctl::Target& target : targets) {
    control::State trial = target.store.read();
    edit(trial, target);
  }
  control::Uptake uptake;
  for (const ctl::Target& target : targets)
    add_uptake(uptake, change_device(target.store, [&](control::State& state) { edit(state, target); }));
  return uptake;
}

Exit CtlCommand::report(const Output& output, const std::string& done, const control::Uptake& uptake,
                        std::string shortfall) {
  for (const std::string& warning : uptake.warnings) output.note(warning);
  for (const int process : uptake.silent) output.note(fmt::format("process {} does not answer", process));
  if (shortfall.empty() && !uptake.silent.empty())
    shortfall = "the change is stored, but not every process has confirmed it";
  if (!shortfall.empty()) output.note(shortfall);
  const Json result =
      Json::object({{"processes", uptake.applied},
                    {"silent", control::json_list(uptake.silent, [](int pid) { return pid; })},
                    {"warnings", control::json_list(uptake.warnings)}});
  output.result(
      fmt::format("{}; {} running {} it.\n", done, uptake.applied,
                  uptake.applied == 1 ? "process follows" : "processes follow"),
      shortfall.empty() ? result : Json::object({{"ok", false}, {"error", shortfall}}).with(result));
  return shortfall.empty() ? Exit::done : Exit::failed;
}

std::vector<CommandEntry> ctl_commands() {
  std::vector<CommandEntry> entries{
      {"ctl", "Control a device under its running programs: ports, paths, profiles", nullptr},
      {"ctl show", "Show ports, drains, profiles and processes", make_command<CtlShow>},
      {"ctl deny", "Disable ports, or deny EVs", make_command<CtlDeny<true>>},
      {"ctl allow", "Enable ports, or allow EVs again", make_command<CtlDeny<false>>},
      {"ctl drain", "Keep all traffic off a switch, a link or a plane", make_command<CtlDrain>},
      {"ctl undrain", "Use it again", make_command<CtlUndrain>}};
  for (const auto& more : {ctl_profile_commands(), ctl_path_commands()})
    entries.insert(entries.end(), more.begin(), more.end());
  entries.push_back({"ctl dscp", "Say which DSCPs mark trimmed packets", make_command<CtlDscp>});
  entries.push_back({"ctl reset", "Go back to the defaults", make_command<CtlReset>});
  return entries;
}

}  // namespace mrc::cli
