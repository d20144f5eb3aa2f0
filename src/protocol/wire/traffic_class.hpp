#pragma once

#include <cstdint>

namespace mrc::wire {

enum class Ecn : uint8_t { not_capable = 0, capable_1 = 1, capable = 2, congested = 3 };

enum class TrafficClass : uint8_t {
  no_trim,
  trimmable,
  trimmable_retransmit,
  trimmed,
  trimmed_last_hop,
  control
};

enum class Trim : uint8_t { none, in_fabric, last_hop };

// The standard names the code points and leaves their numbers to each network.
struct DscpMap {
  uint8_t no_trim = 0;
  uint8_t trimmable = 26;
  uint8_t trimmable_retransmit = 27;
  uint8_t control = 48;
  uint8_t trimmed = 49;
  uint8_t trimmed_last_hop = 50;

  constexpr uint8_t dscp(TrafficClass traffic_class) const {
    switch (traffic_class) {
      case TrafficClass::no_trim: return no_trim;
      case TrafficClass::trimmable: return trimmable;
      case TrafficClass::trimmable_retransmit: return trimmable_retransmit;
      case TrafficClass::trimmed: return trimmed;
      case TrafficClass::trimmed_last_hop: return trimmed_last_hop;
      case TrafficClass::control: break;
    }
    return control;
  }

  constexpr bool is_trimmable(uint8_t dscp) const {
    return dscp == trimmable || dscp == trimmable_retransmit;
  }

  constexpr Trim trim(uint8_t dscp) const {
    if (dscp == trimmed) return Trim::in_fabric;
    return dscp == trimmed_last_hop ? Trim::last_hop : Trim::none;
  }
};

// Only data is ECN-capable: a mark on a response would reach nobody who could act on it.
constexpr Ecn ecn_of(TrafficClass traffic_class) {
  return traffic_class == TrafficClass::control ? Ecn::not_capable : Ecn::capable;
}

}  // namespace mrc::wire
