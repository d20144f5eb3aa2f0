#pragma once

#include <string>
#include <vector>

#include "base/text/json.hpp"
#include "tools/doctor/doctor.hpp"

namespace mrc::doctor {

struct Report {
  bool usable = true;  // nothing is a problem
  std::string text;
  Json json;
};

Report report_on(const std::vector<Finding>& findings);

}  // namespace mrc::doctor
