#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/core/units.hpp"
#include "base/text/words.hpp"
#include "tools/cli/commands/ctl_command.hpp"

namespace mrc::cli {
namespace {

using control::ProfileState;

size_t choose_word(const std::string& text, std::initializer_list<std::string_view> words) {
  const auto* const found = std::find(words.begin(), words.end(), text);
  if (found != words.end()) return found - words.begin();
  throw BadInput(fmt::format("'{}' is not one of {}", printable_name(text), fmt::join(words, ", ")));
}

uint32_t as_word(uint64_t number) {
  if (number > UINT32_MAX) throw BadInput(fmt::format("{} does not fit in 32 bits", number));
  return static_cast<uint32_t>(number);
}

// Decimal, or hexadecimal after 0x.
uint32_t parse_word(std::string_view text) {
  if (!text.starts_with("0x")) return static_cast<uint32_t>(Options::parse_number(text, 0, UINT32_MAX));
  uint32_t word = 0;
  const auto [end, error] = std::from_chars(text.data() + 2, text.data() + text.size(), word, 16);
  if (error != std::errc{} || end != text.data() + text.size())
    throw BadInput(fmt::format("'{}' is not a number of 32 bits", printable_name(text)));
  return word;
}

std::pair<std::string, std::string> split_pair(const std::string& text, std::string_view form) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) throw BadInput(fmt::format("'{}' is not {}", printable_name(text), form));
  return {text.substr(0, equals), text.substr(equals + 1)};
}

engine::EvField parse_field(const std::string& text) {
  std::vector<uint32_t> numbers;
  for (const std::string& item : Options::split(text, ':')) numbers.push_back(parse_word(item));
  if (numbers.size() == 2) numbers.resize(5);
  if (numbers.size() != 5)
    throw BadInput("a field is WIDTH:INITIAL:MIN:MAX:MASK, or WIDTH:VALUE for a constant");
  return {numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
}

void set_nscc(control::NsccConfig& config, const std::string& setting) {
  const auto [key, value] = split_pair(setting, "KEY=VALUE");
  std::string known = "disable_qa";
  if (key == known) {
    config.disable_qa = Options::parse_number(value, 0, 1) != 0;
    return;
  }
  for (const auto& [name, member] : control::kNsccIntegers) {
    known += fmt::format(", {}", name);
    if (key != name) continue;
    const bool is_size = key == "max_cwnd" || key == "adjust_bytes_threshold";
    config.*member = key == "qa_gate" || value == "0" ? parse_word(value)
                     : is_size                        ? as_word(parse_size(value))
                                                      : as_word(parse_duration(value).count());
    return;
  }
  for (const auto& [name, member] : control::kNsccReals) {
    known += fmt::format(", {}", name);
    if (key != name) continue;
    char* end = nullptr;
    config.*member = std::strtof(value.c_str(), &end);
    if (value.empty() || *end != '\0')
      throw BadInput(fmt::format("'{}' is not a number", printable_name(value)));
    return;
  }
  throw BadInput(fmt::format("NSCC has no setting '{}'; it has {}", printable_name(key), known));
}

class ProfileCommand : public CtlCommand {
 protected:
  void declare_profile(Options& options) {
    options
        .add("ID", "", "The profile's number",
             [this](const std::string& text) { id_ = Options::parse_number(text, 0, UINT64_MAX); })
        .required = true;
    options.add("--state", "STATE", "online (default for a new one), offline, or init, which deletes it",
                [this](const std::string& text) {
                  state_ = static_cast<ProfileState>(choose_word(text, {"init", "offline", "online"}));
                });
  }

  // `edit` gets the step to take from the state that `profile_in` finds.
  template <class Find, class Change>
  Exit apply(const Output& output, std::string_view kind, Find profile_in, Change edit) const {
    ProfileState reached = ProfileState::init;
    const control::Uptake uptake = change([&](control::State& state, const ctl::Target& target) {
      const ProfileState now = profile_in(state, id_).state;
      reached = state_.value_or(now == ProfileState::init ? ProfileState::online : now);
      edit(state, target, control::StateChange{reached});
    });
    return report(output,
                  fmt::format("{} profile {} is {}", kind, id_,
                              reached == ProfileState::init ? "deleted" : to_string(reached)),
                  uptake);
  }

  control::ProfileId id_ = 0;
  std::optional<ProfileState> state_;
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
    for (const std::string& width : widths_) change_.widths->push_back(parse_word(width));
    return apply(output, "Format", control::format_profile,
                 [this](control::State& state, auto& /*target*/, auto step) {
                   change_.state = step;
                   modify(state, id_, change_);
                 });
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
        [](auto& to, auto& text) { to.format = Options::parse_number(text, 0, UINT64_MAX); });
    add("--count", "N", "How many EVs it has (default: those of --evs)",
        [](auto& to, auto& text) { to.count = parse_word(text); });
    add("--min-active", "N", "How many stay in use however many look bad",
        [](auto& to, auto& text) { to.min_active = parse_word(text); });
    add("--events", "WHICH", "The EV events that mrc_ctl.h gives: none, good, bad or both",
        [](auto& to, auto& text) {
          to.event_mask = static_cast<uint32_t>(choose_word(text, {"none", "good", "bad", "both"}));
        });
    add("--field", "FIELD", "WIDTH:INITIAL:MIN:MAX:MASK, or WIDTH:VALUE; once for each field",
        [](auto& to, auto& text) {
          if (!to.fields) to.fields.emplace();
          to.fields->push_back(parse_field(text));
        })
        .repeatable = true;
    options.list("--evs", "A,B,...", "EVs for an explicit profile's empty places", evs_);
    add("--replace", "OLD=NEW", "Replace every copy of an EV; may be repeated", [](auto& to, auto& text) {
      const auto [old, fresh] = split_pair(text, "OLD=NEW");
      to.replacements.push_back({control::parse_ev(old), control::parse_ev(fresh), true});
    }).repeatable = true;
    flags_.declare(options);
    options.footer("With nothing to change, it lists the profile's EVs and their states.");
  }

  Exit control(const Output& output) override {
    if (!changes_ && !state_ && evs_.empty()) {
      show(output, [this](const ctl::Target& target) { return ctl::view_evs(target, id_); });
      return Exit::done;
    }
    for (const std::string& ev : evs_) change_.replacements.push_back({.fresh = control::parse_ev(ev)});
    return apply(output, "EV", control::ev_profile,
                 [this](control::State& state, const ctl::Target& target, auto step) {
                   control::EvChange change = change_;
                   if (ev_profile(state, id_).state == ProfileState::init) imply_defaults(change);
                   // The standard takes fields and EVs in separate steps.
                   if (change.fields && !change.replacements.empty()) {
                     control::EvChange first = change;
                     first.replacements.clear();
                     if (ev_profile(state, id_).state == ProfileState::init)
                       first.state.to = ProfileState::offline;
                     modify(state, id_, first, target.ports);
                     change.fields.reset();
                   }
                   change.state = step;
                   modify(state, id_, change, target.ports);
                 });
  }

  void imply_defaults(control::EvChange& change) const {
    using enum control::EvMode;
    if (!change.mode) change.mode = !evs_.empty() ? listed : change.fields ? generated : automatic;
    if (!change.count && !evs_.empty()) change.count = static_cast<uint32_t>(evs_.size());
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
    return apply(output, "CC", control::cc_profile,
                 [this](control::State& state, auto& /*target*/, auto step) {
                   const control::CcProfile now = cc_profile(state, id_);
                   control::CcChange change{step, algorithm_};
                   if (now.state == ProfileState::init && !algorithm_) change.algorithm = control::kNscc;
                   if (!settings_.empty()) change.config = now.config.value_or(control::NsccConfig{});
                   for (const std::string& setting : settings_) set_nscc(*change.config, setting);
                   modify(state, id_, change);
                   if (change.config && !cc_profile(state, id_).nscc)
                     throw BadInput("only NSCC has settings");
                 });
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
