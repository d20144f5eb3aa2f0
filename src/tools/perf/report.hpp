#pragma once

// The result of `mrc perf` for writes.

#include <string>

#include "base/text/json.hpp"
#include "tools/perf/perf.hpp"

namespace mrc::perf {

std::string result_text(const Result& result);
Json result_json(const Result& result);
// Why the run counts as failed, or nothing.
std::string_view fault_in(const Result& result);

std::string progress_line(const Progress& progress);

}  // namespace mrc::perf
