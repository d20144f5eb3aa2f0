#pragma once

// The standard's rules for changing profiles. What a change leaves unset stays as it is.

#include <optional>
#include <vector>

#include "device/control/state.hpp"

namespace mrc::control {

struct StateChange {
  std::optional<ProfileState> to;
  std::optional<ProfileState> expected;  // what the caller takes it to be now
};

struct FormatChange {
  StateChange state;
  std::optional<EvFormat> mode;
  std::optional<std::vector<uint32_t>> widths;
};

struct EvReplacement {
  Ev old;
  Ev fresh;
  bool all_copies = false;
};

struct EvDenial {
  Ev ev;
  bool denied = true;
};

// At most one of `fields`, `replacements` and `denials`. Profile 0 takes only denials and an event mask.
struct EvChange {
  StateChange state;
  std::optional<EvMode> mode;
  std::optional<ProfileId> format;
  std::optional<uint32_t> count;
  std::optional<uint32_t> min_active;
  std::optional<uint32_t> event_mask;
  std::optional<std::vector<engine::EvField>> fields;
  std::vector<EvReplacement> replacements;
  std::vector<EvDenial> denials;
};

struct CcChange {
  StateChange state;
  std::optional<std::string> algorithm;  // kNscc, or empty for none
  std::optional<NsccConfig> config;
};

// These throw Failure and change nothing, except that after an EntryFailure the entries before it stand.
// `ports` is how many the device has.
void modify(State& state, ProfileId id, const FormatChange& change);
void modify(State& state, ProfileId id, const EvChange& change, unsigned ports);
void modify(State& state, ProfileId id, const CcChange& change);

// One that does not exist comes back in INIT.
FormatProfile format_profile(const State& state, ProfileId id);
EvProfile ev_profile(const State& state, ProfileId id);
CcProfile cc_profile(const State& state, ProfileId id);

// The format that a profile's EVs are in, or `link` where that is the link's own.
EvFormat format_of(const State& state, const EvProfile& profile, EvFormat link);
// These throw Failure.
void check_nscc(const NsccConfig& config);
void check_online(const State& state, const EvProfile& profile);

// An online profile's `evs` as they go on the wire, in the same order. Throws Failure.
std::vector<engine::Ev> expanded_evs(const State& state, const EvProfile& profile);

}  // namespace mrc::control
