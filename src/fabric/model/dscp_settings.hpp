#pragma once

// The [dscp] table, which fabrics and route files share.

#include <array>
#include <string_view>

#include "base/setting.hpp"
#include "wire/traffic_class.hpp"

namespace mrc::wire {

struct DscpKey {
  std::string_view name;
  uint8_t DscpMap::*value;
};

inline constexpr std::array<DscpKey, 6> kDscpKeys{{{"no_trim", &DscpMap::no_trim},
                                                   {"trimmable", &DscpMap::trimmable},
                                                   {"trimmable_retransmit", &DscpMap::trimmable_retransmit},
                                                   {"control", &DscpMap::control},
                                                   {"trimmed", &DscpMap::trimmed},
                                                   {"trimmed_last_hop", &DscpMap::trimmed_last_hop}}};

// Which classes may share a number is for the caller to check: a switch tells more of them apart than a NIC.
inline DscpMap read_dscp_numbers(const Setting& table) {
  table.allow_only(
      {"no_trim", "trimmable", "trimmable_retransmit", "control", "trimmed", "trimmed_last_hop"});
  DscpMap dscps;
  for (const DscpKey& key : kDscpKeys)
    if (const auto setting = table.find(key.name)) dscps.*key.value = setting->integer<uint8_t>(0, 63);
  return dscps;
}

}  // namespace mrc::wire
