#include <fmt/format.h>

#include <algorithm>

#include "base/text/words.hpp"
#include "tools/cli/commands/ctl_command.hpp"
#include "tools/ctl/profile_changes.hpp"

namespace mrc::cli {
namespace {

using control::ProfileState;

size_t choose_word(const std::string& text, std::initializer_list<std::string_view> words) {
  const auto* const found = std::find(words.begin(), words.end(), text);
  if (found != words.end()) return found - words.begin();
  throw BadInput(fmt::format("'{}' is not one of {}", printable_name(text), fmt::join(words, ", ")));
}

class ProfileCommand : public CtlCommand {
 protected:
  void declare_profile(Options& options) {
    options
        .add("ID", "", "The profile's number",
             [this](const std::string& text) { profile_.id = parse_whole_number(text, 0, UINT64_MAX); })
        .required = true;
    options.add(
        "--state", "STATE", "online (default for a new one), offline, or init, which deletes it",
        [this](const std::string& text) {
          profile_.state = static_cast<ProfileState>(choose_word(text, {"init", "offline", "online"}));
        });
  }

  ctl::ProfileGoal profile_;
};

class CtlFormat : public ProfileCommand {
  void declare(Options& options) override {
    declare_profile(options);
    options.add("--mode", "MODE", "udp, structured or srv6",
                [this](const std::string& text) { change_.mode = control::parse_format(text); });
    options.list("--widths", "A,B,...", "The bits in each field", widths_);
    flags_.declare(options);
  }

  Exit control(const Output& output) override {
    if (!widths_.empty()) change_.widths.emplace();
    for (const std::string& width : widths_) change_.widths->push_back(ctl::parse_word(width));
    return report(output, ctl::change_format(flags_.targets(), profile_, change_));
  }

  control::FormatChange change_;
  std::vector<std::string> widths_;
};

class CtlEv : public ProfileCommand {
  void declare(Options& options) override {
    declare_profile(options);
    const auto add = [&](const char* name, const char* value, const char* help,
                         auto take) -> Options::Declaration& {
      return options.add(name, value, help, [this, take](const std::string& text) {
        changes_ = true;
        take(change_, text);
      });
    };
    add("--mode", "MODE", "auto, explicit or generated (default: what --evs or --field implies)",
        [](auto& to, auto& text) {
          to.mode = static_cast<control::EvMode>(choose_word(text, {"auto", "explicit", "generated"}));
        });
    add("--format", "ID", "Its format profile (default: 0, the link's own)",
        [](auto& to, auto& text) { to.format = parse_whole_number(text, 0, UINT64_MAX); });
    add("--count", "N", "How many EVs it has (default: those of --evs)",
        [](auto& to, auto& text) { to.count = ctl::parse_word(text); });
    add("--min-active", "N", "How many stay in use however many look bad",
        [](auto& to, auto& text) { to.min_active = ctl::parse_word(text); });
    add("--events", "WHICH", "The EV events that mrc_ctl.h gives: none, good, bad or both",
        [](auto& to, auto& text) {
          to.event_mask = static_cast<uint32_t>(choose_word(text, {"none", "good", "bad", "both"}));
        });
    add("--field", "FIELD", "WIDTH:INITIAL:MIN:MAX:MASK, or WIDTH:VALUE; once for each field",
        [](auto& to, auto& text) {
          if (!to.fields) to.fields.emplace();
          to.fields->push_back(ctl::parse_field(text));
        })
        .repeatable = true;
    options.list("--evs", "A,B,...", "EVs for an explicit profile's empty places", evs_);
    add("--replace", "OLD=NEW", "Replace every copy of an EV; may be repeated", [](auto& to, auto& text) {
      ctl::add_replacement(to, text);
    }).repeatable = true;
    flags_.declare(options);
    options.footer("With nothing to change, it lists the profile's EVs and their states.");
  }

  Exit control(const Output& output) override {
    if (!changes_ && !profile_.state && evs_.empty()) {
      show(output, [this](const ctl::Target& target) { return ctl::view_evs(target, profile_.id); });
      return Exit::done;
    }
    return report(output, ctl::change_evs(flags_.targets(), profile_, change_, evs_));
  }

  control::EvChange change_;
  std::vector<std::string> evs_;
  bool changes_ = false;
};

class CtlCc : public ProfileCommand {
  void declare(Options& options) override {
    declare_profile(options);
    options.add("--algorithm", "NAME", "nscc (default), or none for a window that stays open",
                [this](const std::string& text) {
                  algorithm_ = choose_word(text, {"none", "nscc", control::kNscc}) == 0 ? "" : control::kNscc;
                });
    options.list("--set", "KEY=VALUE,...",
                 "NSCC's settings, such as base_rtt=200us,max_cwnd=1MiB, which it needs", settings_);
    flags_.declare(options);
  }

  Exit control(const Output& output) override {
    return report(output, ctl::change_cc(flags_.targets(), profile_, algorithm_, settings_));
  }

  std::optional<std::string> algorithm_;
  std::vector<std::string> settings_;
};

}  // namespace

std::vector<CommandEntry> ctl_profile_commands() {
  return {{"ctl format", "Make, change or delete an EV format profile", make_command<CtlFormat>},
          {"ctl ev", "List, make, change or delete an EV profile", make_command<CtlEv>},
          {"ctl cc", "Make, change or delete a congestion control profile", make_command<CtlCc>}};
}

}  // namespace mrc::cli
