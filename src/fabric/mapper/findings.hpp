#pragma once

// The mapper's verdict in words and in JSON, the same from the simulator and from real frames.

#include <span>
#include <string>

#include "base/text/json.hpp"
#include "fabric/mapper/suspect.hpp"

namespace mrc::mapper {

// "dead", or "loses 5%".
std::string condition_of(const Suspect& suspect);
// A sentence.
std::string verdict_of(std::span<const Suspect> suspects, const Totals& totals);
// The suspects and then those that were lifted, or nothing if there are neither.
std::string table_of(std::span<const Suspect> suspects, std::span<const Suspect> lifted);

Json to_json(const Suspect& suspect);
Json to_json(std::span<const Suspect> suspects);
Json to_json(const Totals& totals);

}  // namespace mrc::mapper
