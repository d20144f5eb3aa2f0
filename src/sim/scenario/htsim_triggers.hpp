#pragma once

#include <cstdint>
#include <span>

#include "sim/scenario/flows.hpp"
#include "sim/scenario/htsim_text.hpp"

namespace mrc::scenario::htsim {

// What a file calls a trigger.
struct TriggerPlace {
  uint64_t id = 0;
  uint32_t line = 0;  // of its declaration, or until then of its first use
  bool declared = false;
};

// Refuses a trigger that is not declared, and any flow that could never start.
void check_triggers(const Flows& flows, std::span<const uint32_t> flow_lines,
                    std::span<const TriggerPlace> places, Text& text);

}  // namespace mrc::scenario::htsim
