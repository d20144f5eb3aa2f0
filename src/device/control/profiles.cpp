#include "device/control/profiles.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text/words.hpp"

namespace mrc::control {
namespace {

using enum ProfileState;

// Above the ports that Linux hands out by itself, so that sockets can be bound to them.
constexpr uint32_t kFirstAutomaticPort = 61000;

void require(bool holds, const std::string& otherwise, int code = EINVAL) {
  if (!holds) throw Failure(code, otherwise);
}

size_t bytes_in(EvFormat format) { return format == EvFormat::srv6 ? 32 : format == EvFormat::ecmp ? 2 : 4; }

template <class Profile>
Profile find_or_default(const std::map<ProfileId, Profile>& profiles, ProfileId id) {
  const auto found = profiles.find(id);
  return found != profiles.end() ? found->second : Profile{.state = id == kDefaultProfile ? online : init};
}

// INIT to ONLINE in one step is what the standard's own examples do.
ProfileState next_state(const std::string& name, ProfileId id, ProfileState now, const StateChange& change) {
  const ProfileState to = change.to.value_or(now);
  require(change.expected.value_or(now) == now, fmt::format("{} is {}", name, to_string(now)));
  require(id != kDefaultProfile || to == online, name + " is the default, and always online");
  require(now != online || to != init, name + " must go offline first");
  require(now != init || change.to, name + " does not exist");
  return to;
}

template <class Profile>
void require_room(const std::map<ProfileId, Profile>& profiles, ProfileId id) {
  require(profiles.contains(id) || profiles.size() - profiles.count(kDefaultProfile) < kMaxProfiles,
          fmt::format("a device can have at most {} profiles of a kind", kMaxProfiles), ENOMEM);
}

template <class Value>
void set_once(const std::string& what, bool is_new, Value& value, const std::optional<Value>& wanted) {
  require(is_new || wanted.value_or(value) == value, what + " cannot change while the profile exists");
  value = wanted.value_or(value);
}

// The engine's complaints about fields and widths.
template <class Work>
auto as_invalid(Work work) {
  try {
    return work();
  } catch (const BadInput& error) {
    throw Failure(EINVAL, error.what());
  }
}

std::vector<Ev> generate(const engine::EvLayout& layout, std::span<const engine::EvField> fields,
                         uint32_t count, unsigned ports, ProfileId seed) {
  const engine::EvProfile::Pointer drawn = as_invalid(
      [&] { return engine::EvProfile::generated(layout, fields, ports, (count + ports - 1) / ports, seed); });
  std::vector<Ev> evs;
  for (uint32_t at = 0; at < count; ++at) {
    const auto plane = static_cast<uint8_t>(at % ports);
    evs.push_back({plane, drawn->value(drawn->first_on(plane) + at / ports)});
  }
  return evs;
}

std::vector<Ev> choose_automatically(EvFormat format, uint32_t count, unsigned ports, ProfileId seed) {
  if (format == EvFormat::srv6) return {};
  std::vector<engine::EvField> fields{
      {.width = 16, .min = kFirstAutomaticPort, .max = 0xffff, .mask = 0xffff}};
  if (format == EvFormat::structured)
    fields.insert(fields.begin(), {.width = 16, .max = 0xffff, .mask = 0xffff});
  return generate({format, std::vector<uint32_t>(fields.size(), 16)}, fields, count, ports, seed);
}

void forget_denials_of_absent_evs(EvProfile& profile) {
  if (profile.evs.empty()) return;
  const std::set<Ev> present(profile.evs.begin(), profile.evs.end());
  std::erase_if(profile.denied, [&](const Ev& ev) { return !present.contains(ev); });
}

// Works on a copy of one EV profile.
class EvEditor {
 public:
  EvEditor(const State& state, ProfileId id, unsigned ports)
      : state_(state),
        id_(id),
        ports_(ports),
        name_(fmt::format("EV profile {}", id)),
        profile_(ev_profile(state, id)) {}

  EvProfile& profile() { return profile_; }
  const std::string& name() const { return name_; }

  void set_attributes(const EvChange& change, ProfileState to) {
    const bool is_new = profile_.state == init;
    require(!is_new || (change.mode && change.count), name_ + " needs a mode and a count");
    set_once("the mode", is_new, profile_.mode, change.mode);
    set_once("the format", is_new, profile_.format, change.format);
    set_once("the number of EVs", is_new, profile_.count, change.count);
    if (is_new) check_new();
    require(profile_.state != online || to != online ||
                change.min_active.value_or(profile_.min_active) == profile_.min_active,
            "the least number of active EVs cannot change while the profile is online");
    profile_.min_active = change.min_active.value_or(profile_.min_active);
    require(profile_.min_active <= profile_.count, "more EVs are to stay active than the profile has");
    profile_.event_mask = change.event_mask.value_or(profile_.event_mask);
    require((profile_.event_mask & ~(EvProfile::kReportGood | EvProfile::kReportAssumedBad)) == 0,
            "events are given only for GOOD and ASSUMED_BAD");
    if (change.fields) set_fields(*change.fields);
    // The format may have changed while both were offline.
    if (is_new || change.fields || (to == online && profile_.state != online)) fill();
  }

  void replace(const EvReplacement& entry) {
    require(profile_.mode == EvMode::listed, "only an explicit profile's EVs can be replaced");
    require(entry.fresh.is_populated() || profile_.state != online, "an online profile cannot lose an EV");
    require(entry.fresh.is_populated() || entry.fresh == Ev{}, "the new EV has no port");
    if (entry.fresh.is_populated()) check_fits(entry.fresh);
    const auto first = std::find(profile_.evs.begin(), profile_.evs.end(), entry.old);
    require(first != profile_.evs.end(),
            entry.old.is_populated() ? absent(entry.old) : name_ + " has no room for more EVs", ENOENT);
    std::replace(first, entry.all_copies ? profile_.evs.end() : first + 1, entry.old, entry.fresh);
    forget_denials_of_absent_evs(profile_);
  }

  void deny(const EvDenial& entry) {
    const bool listed = std::find(profile_.evs.begin(), profile_.evs.end(), entry.ev) != profile_.evs.end();
    require(entry.ev.is_populated() && (listed || (profile_.evs.empty() && entry.ev.plane < ports_)),
            absent(entry.ev), ENOENT);
    if (!entry.denied) {
      profile_.denied.erase(entry.ev);
      return;
    }
    require(profile_.denied.size() < kMaxEvs, fmt::format("at most {} EVs can be denied", kMaxEvs), ENOSPC);
    profile_.denied.insert(entry.ev);
  }

 private:
  engine::EvLayout layout() const { return format_profile(state_, profile_.format).layout; }
  std::string absent(const Ev& ev) const {
    return fmt::format("{} has no EV {}", name_, to_string(ev, layout().format));
  }

  void check_new() const {
    require_room(state_.ev_profiles, id_);
    require(profile_.count >= 1 && profile_.count <= kMaxEvsInProfile,
            fmt::format("a profile has 1 to {} EVs", kMaxEvsInProfile));
    require(profile_.count <= state_.free_evs(),
            fmt::format("the device has room for only {} more", counted(state_.free_evs(), "EV")), ENOMEM);
    require(format_profile(state_, profile_.format).state != init,
            fmt::format("format profile {} does not exist", profile_.format));
    require(profile_.format != kDefaultProfile || profile_.mode == EvMode::automatic,
            "an explicit or generated profile needs a format profile other than 0");
  }

  void check_fits(const Ev& ev) const {
    require(ev.plane < ports_,
            fmt::format("the EV is on plane {}, but the last is {}", ev.plane, ports_ - 1));
    require(bytes_used(ev.value) <= bytes_in(layout().format),
            fmt::format("{} is too wide for the {} format", to_string(ev, layout().format),
                        to_string(layout().format)));
  }

  void set_fields(const std::vector<engine::EvField>& fields) {
    require(fields.size() <= kMaxFields, fmt::format("a profile has at most {} fields", kMaxFields));
    require(fields.empty() || profile_.format != kDefaultProfile, "format profile 0 has no fields");
    as_invalid([&] { return engine::expand_ev(layout(), fields, engine::EvValue{}); });
    profile_.fields = fields;
  }

  void fill() {
    if (profile_.mode == EvMode::listed) {
      profile_.evs.resize(profile_.count);
    } else if (profile_.mode == EvMode::generated) {
      require(!profile_.fields.empty(), "a generated profile needs fields");
      profile_.evs = generate(layout(), profile_.fields, profile_.count, ports_, id_);
    } else if (profile_.format != kDefaultProfile) {
      profile_.evs = choose_automatically(layout().format, profile_.count, ports_, id_);
    }
    forget_denials_of_absent_evs(profile_);
  }

  const State& state_;
  ProfileId id_;
  unsigned ports_;
  std::string name_;
  EvProfile profile_;
};

}  // namespace

void modify(State& state, ProfileId id, const FormatChange& change) {
  const std::string name = fmt::format("format profile {}", id);
  FormatProfile profile = format_profile(state, id);
  const ProfileState to = next_state(name, id, profile.state, change.state);
  require(profile.state != online || to != online || (!change.mode && !change.widths),
          name + " cannot change while it is online");
  if (profile.state == online && to == online) return;
  for (const auto& [user, evs] : state.ev_profiles) {
    require(evs.format != id || evs.state != online,
            fmt::format("EV profile {} is online with {}", user, name), EBUSY);
  }
  if (to == init) {
    state.formats.erase(id);
    return;
  }
  require_room(state.formats, id);
  require(profile.state != init || change.mode, name + " needs a mode");
  engine::EvLayout& layout = profile.layout;
  layout = {change.mode.value_or(layout.format), change.widths.value_or(layout.widths)};
  require(
      layout.widths.size() <= kMaxFields && std::count(layout.widths.begin(), layout.widths.end(), 0U) == 0,
      fmt::format("a format has at most {} fields, and none of width 0", kMaxFields));
  as_invalid([&] { return engine::expand_ev(layout, {}, {}); });
  require(to != online || !layout.widths.empty(), name + " needs its fields' widths to go online");
  profile.state = to;
  state.formats[id] = std::move(profile);
}

void modify(State& state, ProfileId id, const EvChange& change, unsigned ports) {
  EvEditor editor(state, id, ports);
  EvProfile& profile = editor.profile();
  const ProfileState to = next_state(editor.name(), id, profile.state, change.state);
  const std::array operations{change.fields.has_value(), !change.replacements.empty(),
                              !change.denials.empty()};
  require(std::count(operations.begin(), operations.end(), true) <= 1,
          "one change can set fields, replace EVs or set their states, but only one of these");
  if (to == init) {
    state.ev_profiles.erase(id);
    return;
  }
  editor.set_attributes(change, to);
  const auto store_as = [&](ProfileState reached) {
    profile.state = reached;
    if (reached == online) check_online(state, profile);
    state.ev_profiles[id] = profile;
  };
  size_t applied = 0;
  try {
    for (; applied < change.replacements.size(); ++applied) editor.replace(change.replacements[applied]);
    for (; applied < change.denials.size(); ++applied) editor.deny(change.denials[applied]);
  } catch (const Failure& failure) {
    if (applied == 0 || profile.state == init) throw;
    store_as(profile.state);
    throw EntryFailure(failure, applied);
  }
  store_as(to);
}

void modify(State& state, ProfileId id, const CcChange& change) {
  const std::string name = fmt::format("CC profile {}", id);
  CcProfile profile = cc_profile(state, id);
  const ProfileState to = next_state(name, id, profile.state, change.state);
  require(id != kDefaultProfile || (!change.algorithm && !change.config),
          name + " is the default, and fixed");
  if (to == init || id == kDefaultProfile) {
    state.cc_profiles.erase(id);
    return;
  }
  require_room(state.cc_profiles, id);
  require(profile.state != init || change.algorithm, name + " needs an algorithm");
  if (change.algorithm) {
    require(change.algorithm->empty() || *change.algorithm == kNscc,
            fmt::format("there is no algorithm '{}'; there is {}", printable_name(*change.algorithm), kNscc));
    require(profile.state != online || to != online || profile.nscc != change.algorithm->empty(),
            "the algorithm cannot change while the profile is online");
    profile.nscc = !change.algorithm->empty();
  }
  if (change.config) profile.config = change.config;
  if (!profile.nscc) profile.config.reset();
  if (profile.config) check_nscc(*profile.config);
  require(to != online || !profile.nscc || profile.config, name + " needs its configuration to go online");
  profile.state = to;
  state.cc_profiles[id] = profile;
}

FormatProfile format_profile(const State& state, ProfileId id) { return find_or_default(state.formats, id); }
EvProfile ev_profile(const State& state, ProfileId id) { return find_or_default(state.ev_profiles, id); }
CcProfile cc_profile(const State& state, ProfileId id) { return find_or_default(state.cc_profiles, id); }

EvFormat format_of(const State& state, const EvProfile& profile, EvFormat link) {
  return profile.format == kDefaultProfile ? link : format_profile(state, profile.format).layout.format;
}

void check_nscc(const NsccConfig& config) {
  constexpr uint32_t kLargestWindow = 1 << 30;
  require(config.base_rtt > 0, "NSCC needs a base_rtt");
  require(config.max_cwnd > 0 && config.max_cwnd <= kLargestWindow, "NSCC needs a max_cwnd of up to 1 GiB");
  require(8e9 * config.max_cwnd / config.base_rtt <= 1e15, "max_cwnd in each base_rtt is over 1 Pb/s");
  require(config.qa_gate < 31, "qa_gate must be below 31");
  for (const auto& [name, member] : kNsccReals)
    require(config.*member >= 0 && config.*member <= kLargestWindow,
            fmt::format("{} must be from 0 to 2^30", name));
  require(config.max_md_jump <= 1, "max_md_jump must be at most 1");
}

void check_online(const State& state, const EvProfile& profile) {
  require(format_profile(state, profile.format).state == online,
          fmt::format("format profile {} is not online", profile.format));
  const auto unset = std::count(profile.evs.begin(), profile.evs.end(), Ev{});
  require(unset == 0, fmt::format("the profile still lacks {}", counted(unset, "EV")));
  if (profile.evs.empty()) return;
  const EvFormat format = format_profile(state, profile.format).layout.format;
  as_invalid([&] { return engine::EvProfile::listed(format, expanded_evs(state, profile)); });
}

std::vector<engine::Ev> expanded_evs(const State& state, const EvProfile& profile) {
  const bool compact = profile.mode == EvMode::listed && !profile.fields.empty();
  const engine::EvLayout layout = format_profile(state, profile.format).layout;
  std::vector<engine::Ev> evs;
  evs.reserve(profile.evs.size());
  for (const Ev& ev : profile.evs) {
    const auto expand = [&] { return engine::expand_ev(layout, profile.fields, ev.value); };
    evs.push_back({compact ? as_invalid(expand) : ev.value, ev.plane});
  }
  return evs;
}

}  // namespace mrc::control
