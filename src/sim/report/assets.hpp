#pragma once

// The files of page/, and Chart.js, which the build copies into the program.

#include <string_view>

namespace mrc::report::assets {

extern const std::string_view kPage;
extern const std::string_view kStyle;
extern const std::string_view kScript;
extern const std::string_view kChartJs;  // empty if the build found none

}  // namespace mrc::report::assets
