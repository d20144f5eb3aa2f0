#pragma once

// The result of `mrc perf` for writes.

#include <string>

#include "base/text/json.hpp"
#include "tools/perf/perf.hpp"

namespace mrc::cli {

std::string perf_text(const perf::Result& result);
Json perf_json(const perf::Result& result);

}  // namespace mrc::cli
