#pragma once

#include <string>

#include "base/text/json.hpp"
#include "tools/map/probe_loop.hpp"

namespace mrc::map {

std::string findings_text(const Findings& findings, const Site& site);
Json findings_json(const Findings& findings, const Site& site);

}  // namespace mrc::map
