#pragma once

// Making, changing and deleting profiles. These throw BadInput or control::Failure.

#include <optional>
#include <string>
#include <string_view>

#include "device/control/profiles.hpp"
#include "tools/ctl/changes.hpp"

namespace mrc::ctl {

// Decimal, or hexadecimal after 0x.
uint32_t parse_word(std::string_view text);
// WIDTH:INITIAL:MIN:MAX:MASK, or WIDTH:VALUE.
engine::EvField parse_field(const std::string& text);
// OLD=NEW.
void add_replacement(control::EvChange& change, const std::string& text);

struct ProfileGoal {
  control::ProfileId id = 0;
  std::optional<control::ProfileState>
      state;  // otherwise a new one goes online, and an old one stays as it is
};

Outcome change_format(const Targets& targets, const ProfileGoal& goal, control::FormatChange change);
// `evs` are for an explicit profile's empty places.
Outcome change_evs(const Targets& targets, const ProfileGoal& goal, control::EvChange asked,
                   const Names& evs);
// Each of NSCC's settings is KEY=VALUE.
Outcome change_cc(const Targets& targets, const ProfileGoal& goal,
                  const std::optional<std::string>& algorithm, const std::vector<std::string>& settings);

}  // namespace mrc::ctl
