// `mrc ctl`: what its members share, and those for ports, denials and drains.

#include <fmt/core.h>

#include "tools/cli/commands/commands.hpp"
#include "tools/cli/commands/ctl_command.hpp"

namespace mrc::cli {
namespace {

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
    return report(output, kDenies ? ctl::deny_all(flags_.targets(), names_, profile_, force_)
                                  : ctl::allow_all(flags_.targets(), names_, profile_));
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
    return report(output, ctl::drain_all(flags_.targets(), fabric, names_, reason_));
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
    const std::optional<fabric::FabricConfig> fabric = flags_.fabric();
    return report(output, ctl::undrain_all(flags_.targets(), fabric, names_,
                                           mappers_ ? Author::mapper : Author::administrator));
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
    const control::Uptake uptake =
        ctl::change_all(flags_.targets(), [this](control::State& state, const ctl::Target& /*target*/) {
          state.trim_dscps = {trimmed_, last_hop_ <= kLast ? last_hop_ : trimmed_};
          if (to_default_) state.trim_dscps.reset();
        });
    return report(output, {"Set the DSCPs of trimmed packets", uptake});
  }

  static constexpr uint8_t kLast = 63;
  uint8_t trimmed_ = UINT8_MAX;
  uint8_t last_hop_ = UINT8_MAX;
  bool to_default_ = false;
};

class CtlReset : public CtlCommand {
  void declare(Options& options) override { flags_.declare(options); }
  Exit control(const Output& output) override { return report(output, ctl::reset_all(flags_.targets())); }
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

Exit CtlCommand::report(const Output& output, const ctl::Outcome& outcome) {
  for (const std::string& note : outcome.notes()) output.note(note);
  return conclude(output, outcome.text(), outcome.json(), outcome.error());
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
