#pragma once

// A sweep as text, JSON and files. All are the same for any number of jobs.

#include <filesystem>
#include <string>

#include "sim/report/chart_page.hpp"
#include "sim/study/sweep.hpp"

namespace mrc::study {

std::string summary(const Sweep& sweep);
Json to_json(const Sweep& sweep);
std::string to_csv(const Sweep& sweep);
report::Page to_page(const Sweep& sweep);

// Call before the run: throws BadInput if the files could not go there.
void check_folder(const Sweep& sweep, const std::filesystem::path& folder);
// Writes nothing unless a run has ended. Throws Error.
void save(const Sweep& sweep, const std::filesystem::path& folder);

}  // namespace mrc::study
