#pragma once

// The [dscp] table, which fabrics and route files share.

#include <array>
#include <string_view>

#include "base/text/setting.hpp"
#include "protocol/wire/traffic_class.hpp"

namespace mrc::fabric {

struct DscpKey {
  std::string_view name;
  uint8_t wire::DscpMap::*value;
};

inline constexpr std::array<DscpKey, 6> kDscpKeys{
    {{"no_trim", &wire::DscpMap::no_trim},
     {"trimmable", &wire::DscpMap::trimmable},
     {"trimmable_retransmit", &wire::DscpMap::trimmable_retransmit},
     {"control", &wire::DscpMap::control},
     {"trimmed", &wire::DscpMap::trimmed},
     {"trimmed_last_hop", &wire::DscpMap::trimmed_last_hop}}};

// Which classes may share a number is for the caller to check: a switch tells more of them apart than a NIC.
inline wire::DscpMap read_dscp_numbers(const Setting& table) {
  table.allow_only(
      {"no_trim", "trimmable", "trimmable_retransmit", "control", "trimmed", "trimmed_last_hop"});
  wire::DscpMap dscps;
  for (const DscpKey& key : kDscpKeys)
    if (const auto setting = table.find(key.name)) dscps.*key.value = setting->integer<uint8_t>(0, 63);
  return dscps;
}

}  // namespace mrc::fabric
