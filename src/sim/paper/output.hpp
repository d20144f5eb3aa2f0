#pragma once

// A reproduction as text, JSON and a page. All are the same for any number of jobs.

#include <filesystem>
#include <string>

#include "base/text/json.hpp"
#include "sim/paper/reproduction.hpp"

namespace mrc::paper {

// One sentence that counts the verdicts.
std::string answer(const Reproduction& reproduction);
// The experiments that it leaves out, having not been chosen or not finished.
std::vector<std::string> not_run(const Reproduction& reproduction);
std::string summary(const Reproduction& reproduction);
Json to_json(const Reproduction& reproduction);
report::Page to_page(const Reproduction& reproduction);

// Call before the run: throws BadInput if the page could not go there.
void check_folder(const Reproduction& reproduction, const std::filesystem::path& folder);
// Writes nothing unless an experiment has finished. Throws Error.
void save(const Reproduction& reproduction, const std::filesystem::path& folder);

std::string listing(const std::vector<const Experiment*>& experiments);
Json listing_json(const std::vector<const Experiment*>& experiments);

// What the text and the page share.
std::string heading_of(const Experiment& experiment);
std::vector<std::vector<std::string>> claim_rows(const Findings& findings);
// A paragraph for each caveat of the claims that differ.
std::vector<std::string> likely_causes(const Findings& findings);

}  // namespace mrc::paper
