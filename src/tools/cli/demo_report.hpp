#pragma once

#include <string>

#include "format/json.hpp"
#include "lab/demo.hpp"

namespace mrc::cli {

std::string demo_introduction();
std::string demo_text(const lab::demo::Result& result);
Json demo_json(const lab::demo::Result& result);

}  // namespace mrc::cli
