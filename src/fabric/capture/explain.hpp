#pragma once

// Packets in words. Every result ends in a newline.

#include <string>

#include "fabric/capture/dissector.hpp"

namespace mrc::capture {

// One line. Its time counts from `start`.
std::string explain(const Record& record, const Sighting& sighting, Time start);

// Every field, an indented line for each header.
std::string explain_fields(const Record& record, const Sighting& sighting);

}  // namespace mrc::capture
