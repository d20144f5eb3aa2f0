#pragma once

// EVs as a controller names them.

#include <string>
#include <string_view>

#include "protocol/engine/paths/ev_profile.hpp"

namespace mrc::control {

using engine::EvFormat;

// The default, with no plane, is an entry that has yet to be filled in.
struct Ev {
  static constexpr uint8_t kNoPlane = 0xff;

  uint8_t plane = kNoPlane;  // the OCP interface's port, less one
  engine::EvValue value{};

  bool is_populated() const { return plane != kNoPlane; }
  bool operator==(const Ev&) const = default;
  bool operator<(const Ev& other) const {
    return plane != other.plane ? plane < other.plane : value < other.value;
  }
};

// Up to the last that is not 0.
size_t bytes_used(const engine::EvValue& value);

// "udp", "structured" or "srv6". Parsing throws BadInput.
std::string_view to_string(EvFormat format);
EvFormat parse_format(std::string_view text);

// p0/49152 is a UDP port, p0/0x0001c000 a structured EV, and p0/5f00:2:400:801:: an SRv6 destination,
// which may be followed by + and the routing header's entry. Parsing throws BadInput.
std::string to_string(const Ev& ev, EvFormat format);
Ev parse_ev(std::string_view text);

}  // namespace mrc::control
