#pragma once

// An operator's changes to a device's state, by the names that people use. They throw BadInput or Failure.

#include <span>
#include <string>

#include "tools/ctl/targets.hpp"

namespace mrc::ctl {

// Each name is a port, such as p2, or an EV of the profile.
void set_denied(control::State& state, const Target& target, std::span<const std::string> names,
                control::ProfileId profile, bool denied);
// Refuses a state in which the device, or a profile that lists its EVs, has nothing left to send on.
void require_a_path(const control::State& state, const Target& target);

// Without a fabric only planes have names. Returns the name as the state has it.
std::string drain(control::State& state, const Target& target, const fabric::FabricConfig* fabric,
                  const std::string& name, const std::string& reason);

}  // namespace mrc::ctl
