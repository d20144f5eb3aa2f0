#pragma once

#include <string>

#include "base/text/json.hpp"
#include "tools/demo/demo.hpp"

namespace mrc::cli {

std::string demo_introduction();
std::string demo_text(const demo::Result& result);
Json demo_json(const demo::Result& result);

}  // namespace mrc::cli
