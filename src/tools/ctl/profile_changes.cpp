#include "tools/ctl/profile_changes.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "base/core/number.hpp"
#include "base/core/units.hpp"
#include "base/text/arguments.hpp"
#include "base/text/words.hpp"

namespace mrc::ctl {
namespace {

using control::ProfileState;

uint32_t as_word(uint64_t number) {
  if (number > UINT32_MAX) throw BadInput(fmt::format("{} does not fit in 32 bits", number));
  return static_cast<uint32_t>(number);
}

std::pair<std::string, std::string> split_pair(const std::string& text, std::string_view form) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) throw BadInput(fmt::format("'{}' is not {}", printable_name(text), form));
  return {text.substr(0, equals), text.substr(equals + 1)};
}

void set_nscc(control::NsccConfig& config, const std::string& setting) {
  const auto [key, value] = split_pair(setting, "KEY=VALUE");
  std::string known = "disable_qa";
  if (key == known) {
    config.disable_qa = parse_whole_number(value, 0, 1) != 0;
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

// `edit` gets the step to take from the state that `profile_in` finds.
template <class Find, class Edit>
Outcome change_profile(const Targets& targets, const ProfileGoal& goal, std::string_view kind,
                       Find profile_in, Edit edit) {
  ProfileState reached = ProfileState::init;
  const control::Uptake uptake = change_all(targets, [&](control::State& state, const Target& target) {
    const ProfileState now = profile_in(state, goal.id).state;
    reached = goal.state.value_or(now == ProfileState::init ? ProfileState::online : now);
    edit(state, target, control::StateChange{reached});
  });
  return {fmt::format("{} profile {} is {}", kind, goal.id,
                      reached == ProfileState::init ? "deleted" : to_string(reached)),
          uptake};
}

void imply_defaults(control::EvChange& change, const Names& evs) {
  using enum control::EvMode;
  if (!change.mode) change.mode = !evs.empty() ? listed : change.fields ? generated : automatic;
  if (!change.count && !evs.empty()) change.count = static_cast<uint32_t>(evs.size());
}

}  // namespace

uint32_t parse_word(std::string_view text) {
  if (!text.starts_with("0x")) return static_cast<uint32_t>(parse_whole_number(text, 0, UINT32_MAX));
  if (const auto word = to_number<uint32_t>(text.substr(2), 16)) return *word;
  throw BadInput(fmt::format("'{}' is not a number of 32 bits", printable_name(text)));
}

engine::EvField parse_field(const std::string& text) {
  std::vector<uint32_t> numbers;
  for (const std::string& item : split_list(text, ':')) numbers.push_back(parse_word(item));
  if (numbers.size() == 2) numbers.resize(5);
  if (numbers.size() != 5)
    throw BadInput("a field is WIDTH:INITIAL:MIN:MAX:MASK, or WIDTH:VALUE for a constant");
  return {numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
}

void add_replacement(control::EvChange& change, const std::string& text) {
  const auto [old, fresh] = split_pair(text, "OLD=NEW");
  change.replacements.push_back({control::parse_ev(old), control::parse_ev(fresh), true});
}

Outcome change_format(const Targets& targets, const ProfileGoal& goal, control::FormatChange change) {
  const auto edit = [&](control::State& state, const Target& /*target*/, control::StateChange step) {
    change.state = step;
    modify(state, goal.id, change);
  };
  return change_profile(targets, goal, "Format", control::format_profile, edit);
}

Outcome change_evs(const Targets& targets, const ProfileGoal& goal, control::EvChange asked,
                   const Names& evs) {
  for (const std::string& ev : evs) asked.replacements.push_back({.fresh = control::parse_ev(ev)});
  const auto edit = [&](control::State& state, const Target& target, control::StateChange step) {
    control::EvChange change = asked;
    const bool is_new = ev_profile(state, goal.id).state == ProfileState::init;
    if (is_new) imply_defaults(change, evs);
    // The standard takes fields and EVs in separate steps.
    if (change.fields && !change.replacements.empty()) {
      control::EvChange first = change;
      first.replacements.clear();
      if (is_new) first.state.to = ProfileState::offline;
      modify(state, goal.id, first, target.ports);
      change.fields.reset();
    }
    change.state = step;
    modify(state, goal.id, change, target.ports);
  };
  return change_profile(targets, goal, "EV", control::ev_profile, edit);
}

Outcome change_cc(const Targets& targets, const ProfileGoal& goal,
                  const std::optional<std::string>& algorithm, const std::vector<std::string>& settings) {
  const auto edit = [&](control::State& state, const Target& /*target*/, control::StateChange step) {
    const control::CcProfile now = cc_profile(state, goal.id);
    control::CcChange change{step, algorithm};
    if (now.state == ProfileState::init && !algorithm) change.algorithm = control::kNscc;
    if (!settings.empty()) change.config = now.config.value_or(control::NsccConfig{});
    for (const std::string& setting : settings) set_nscc(*change.config, setting);
    modify(state, goal.id, change);
    if (change.config && !cc_profile(state, goal.id).nscc) throw BadInput("only NSCC has settings");
  };
  return change_profile(targets, goal, "CC", control::cc_profile, edit);
}

}  // namespace mrc::ctl
