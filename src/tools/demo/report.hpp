#pragma once

#include <string>

#include "base/text/json.hpp"
#include "tools/demo/demo.hpp"

namespace mrc::demo {

std::string introduction();
std::string result_text(const Result& result);
Json result_json(const Result& result);

}  // namespace mrc::demo
