#pragma once

// The page of `mrc report`. docs/guides/simulating.md describes it.

#include <filesystem>
#include <vector>

#include "sim/report/chart_page.hpp"

namespace mrc::report {

// For one or more folders of `mrc sim --out`. Throws BadInput with the file and the cause.
Page report_page(const std::vector<std::filesystem::path>& folders);

// report.html, in the folder if there is only one.
std::filesystem::path default_report_path(const std::vector<std::filesystem::path>& folders);

// Returns the page's answer. Throws BadInput rather than replace a file that is not HTML.
std::string write_report(const std::vector<std::filesystem::path>& folders,
                         const std::filesystem::path& path);

}  // namespace mrc::report
