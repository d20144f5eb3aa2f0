#pragma once

#include <string>

#include "admin/targets.hpp"
#include "format/json.hpp"

namespace mrc::admin {

// One thing said twice.
struct View {
  std::string text;
  Json json;
};

// These ask the device's processes too. They throw control::Failure.
View view_device(const Target& target);
View view_evs(const Target& target, control::ProfileId profile);

}  // namespace mrc::admin
