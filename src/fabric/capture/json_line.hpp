#pragma once

#include <string>

#include "fabric/capture/dissector.hpp"

namespace mrc::capture {

// Every field of a packet, as one object and a newline.
std::string json_line(const Record& record, const Sighting& sighting);

}  // namespace mrc::capture
