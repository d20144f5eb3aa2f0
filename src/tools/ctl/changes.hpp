#pragma once

// Changes to several running devices at once. They throw BadInput or control::Failure.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/text/json.hpp"
#include "device/control/controller.hpp"
#include "tools/ctl/targets.hpp"

namespace mrc::ctl {

using Targets = std::vector<Target>;
using Names = std::vector<std::string>;

// What came of a change.
struct Outcome {
  std::string done;  // "Denied p2"
  control::Uptake uptake;
  std::string shortfall;  // what was asked and is not so
  std::vector<std::string> remarks;

  // The shortfall, or that a process did not answer, or nothing.
  std::string error() const;
  // All that the user should hear beside the result.
  std::vector<std::string> notes() const;
  std::string text() const;
  Json json() const;
};

// Changes no device unless the edit suits them all.
control::Uptake change_all(const Targets& targets,
                           const std::function<void(control::State&, const Target&)>& edit);

Outcome deny_all(const Targets& targets, const Names& names, control::ProfileId profile, bool force);
Outcome allow_all(const Targets& targets, const Names& names, control::ProfileId profile);
Outcome drain_all(const Targets& targets, const std::optional<fabric::FabricConfig>& fabric, Names names,
                  const std::string& reason);
Outcome undrain_all(const Targets& targets, const std::optional<fabric::FabricConfig>& fabric, Names names,
                    control::Drain::Author author);
Outcome reset_all(const Targets& targets);

}  // namespace mrc::ctl
