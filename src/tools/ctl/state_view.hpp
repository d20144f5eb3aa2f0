#pragma once

#include <string>

#include "base/text/json.hpp"
#include "tools/ctl/targets.hpp"

namespace mrc::ctl {

// One thing said twice.
struct View {
  std::string text;
  Json json;
};

// These ask the device's processes too. They throw control::Failure.
View view_device(const Target& target);
View view_evs(const Target& target, control::ProfileId profile);

}  // namespace mrc::ctl
