#pragma once

// Everything known of a packet, by name. Header fields have the standard's names, as in the Wireshark
// dissector. A field that the capture does not hold is left out, but for opcode, dqp, psn and icrc_ok.

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "fabric/capture/dissector.hpp"

namespace mrc::capture {

// A number that people read in hexadecimal.
struct Hex {
  uint64_t value = 0;
};

struct Field {
  using Value = std::variant<std::monostate, bool, int64_t, Hex, std::string, std::vector<uint32_t>,
                             std::vector<std::string>>;
  std::string_view name;
  Value value;
};

struct Section {
  std::string_view title;
  std::vector<Field> fields;
};

// No name occurs twice.
std::vector<Section> sections_of(const Record& record, const Sighting& sighting);

}  // namespace mrc::capture
