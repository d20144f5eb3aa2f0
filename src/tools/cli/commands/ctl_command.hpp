#pragma once

#include "tools/cli/command.hpp"
#include "tools/cli/commands/target_flags.hpp"
#include "tools/ctl/changes.hpp"
#include "tools/ctl/state_view.hpp"

namespace mrc::cli {

// What the members of `mrc ctl` share.
class CtlCommand : public Command {
 public:
  // The controller's refusals of what was asked are bad input.
  Exit run(const Output& output) final;

 protected:
  virtual Exit control(const Output& output) = 0;

  static void declare_names(Options& options, const char* name, const char* help,
                            std::vector<std::string>& names);
  void show(const Output& output, const std::function<ctl::View(const ctl::Target&)>& view) const;
  static Exit report(const Output& output, const ctl::Outcome& outcome);

  TargetFlags flags_;
};

// Each in the file of its name.
std::vector<CommandEntry> ctl_profile_commands();
std::vector<CommandEntry> ctl_path_commands();

}  // namespace mrc::cli
