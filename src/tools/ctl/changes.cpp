#include "tools/ctl/changes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text/words.hpp"
#include "fabric/model/element.hpp"
#include "tools/ctl/edits.hpp"

namespace mrc::ctl {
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

}  // namespace

std::string Outcome::error() const {
  if (!shortfall.empty() || uptake.silent.empty()) return shortfall;
  return "the change is stored, but not every process has confirmed it";
}

std::vector<std::string> Outcome::notes() const {
  std::vector<std::string> all = remarks;
  all.insert(all.end(), uptake.warnings.begin(), uptake.warnings.end());
  for (const int process : uptake.silent) all.push_back(fmt::format("process {} does not answer", process));
  if (!error().empty()) all.push_back(error());
  return all;
}

std::string Outcome::text() const {
  return fmt::format("{}; {} running {} it.\n", done, uptake.applied,
                     uptake.applied == 1 ? "process follows" : "processes follow");
}

Json Outcome::json() const {
  return Json::object({{"processes", uptake.applied},
                       {"silent", std::vector<Json>(uptake.silent.begin(), uptake.silent.end())},
                       {"warnings", std::vector<Json>(uptake.warnings.begin(), uptake.warnings.end())}});
}

control::Uptake change_all(const Targets& targets,
                           const std::function<void(control::State&, const Target&)>& edit) {
  for (const Target& target : targets) {
    control::State trial = target.store.read();
    edit(trial, target);
  }
  control::Uptake uptake;
  for (const Target& target : targets)
    add_uptake(uptake, change_device(target.store, [&](control::State& state) { edit(state, target); }));
  return uptake;
}

Outcome deny_all(const Targets& targets, const Names& names, control::ProfileId profile, bool force) {
  const auto edit = [&](control::State& state, const Target& target) {
    set_denied(state, target, names, profile, true);
    if (!force) require_a_path(state, target);
  };
  return {"Denied " + with_commas(names), change_all(targets, edit)};
}

Outcome allow_all(const Targets& targets, const Names& names, control::ProfileId profile) {
  const auto edit = [&](control::State& state, const Target& target) {
    set_denied(state, target, names, profile, false);
  };
  return {"Allowed " + with_commas(names), change_all(targets, edit)};
}

Outcome drain_all(const Targets& targets, const std::optional<fabric::FabricConfig>& fabric, Names names,
                  const std::string& reason) {
  const control::Uptake uptake = change_all(targets, [&](control::State& state, const Target& target) {
    for (std::string& name : names) name = drain(state, target, fabric ? &*fabric : nullptr, name, reason);
  });
  for (const std::string& name : names) {
    const auto is_about_it = [&](const std::string& warning) {
      return warning.find(' ' + name + ' ') != warning.npos;
    };
    if (std::any_of(uptake.warnings.begin(), uptake.warnings.end(), is_about_it))
      return {"Stored the drain", uptake, name + " still carries traffic"};
  }
  return {"Drained " + with_commas(names), uptake};
}

Outcome undrain_all(const Targets& targets, const std::optional<fabric::FabricConfig>& fabric, Names names,
                    control::Drain::Author author) {
  std::set<std::string> lifted;
  std::set<std::string> kept;
  for (std::string& name : names) name = fabric ? to_string(parse_element(name, fabric->topology)) : name;
  Outcome outcome;
  outcome.uptake = change_all(targets, [&](control::State& state, const Target& /*target*/) {
    for (const std::string& name : names) {
      if (state.undrain(name, author)) lifted.insert(name);
    }
    for (const control::Drain& left : state.drains) kept.insert(left.name);
  });
  const char* const other =
      author == control::Drain::Author::mapper ? "an operator" : "the mapper; see --mapper";
  for (const std::string& name : names) {
    if (kept.contains(name)) {
      outcome.remarks.push_back(fmt::format("{} stays drained by {}", name, other));
    } else if (!lifted.contains(name)) {
      outcome.remarks.push_back(printable_name(name) + " was not drained");
    }
  }
  outcome.done =
      lifted.empty() ? "Nothing changed" : "Undrained " + with_commas({lifted.begin(), lifted.end()});
  return outcome;
}

Outcome reset_all(const Targets& targets) {
  Outcome outcome{"Reset to the defaults"};
  for (const Target& target : targets) {
    if (const auto kept = target.store.reset())
      outcome.remarks.push_back("the unreadable state is kept as " + kept->string());
    add_uptake(outcome.uptake, announce_change(target.store));
  }
  return outcome;
}

}  // namespace mrc::ctl
