#pragma once

// From an address or an EV to the names of what it passes through.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/json.hpp"
#include "fabric/plan/folder.hpp"

namespace mrc::plan {

struct NamedPath {
  std::string address;  // the outermost destination
  std::vector<std::string> hops;
  std::vector<std::string> links;  // only of an EV
  std::string problem;             // why it does not arrive

  std::string text() const;
  Json json() const;
};

// Of a uSID container, a NIC's address or a MAC address, with no other knowledge. Throws BadInput.
NamedPath name_address(std::string_view text);

struct EvQuery {
  std::string from;
  std::string to;
  // The entropy on the wire. Under SRv6 it may also be the EV's number.
  uint32_t ev = 0;
  std::optional<uint32_t> plane;  // an SRv6 EV implies it
};

uint32_t parse_ev(std::string_view text);  // decimal, or hexadecimal after 0x

// Sends one frame through the switches' tables. Throws BadInput.
NamedPath name_ev(const Configuration& configuration, const EvQuery& query);

}  // namespace mrc::plan
