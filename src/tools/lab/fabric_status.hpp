#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabric/model/faults.hpp"
#include "fabric/model/port.hpp"

namespace mrc::lab {

// Over both directions of some links, so a frame counts once on each link that it crosses.
struct ElementCounters : fabric::PortCounters {
  // Of those on a NIC's link: what came from the NIC, and what it was handed.
  uint64_t from_nics = 0;
  uint64_t from_nics_bytes = 0;
  uint64_t to_nics = 0;
  uint64_t to_nics_bytes = 0;
  // Refused by the switch that they reached. Multicast, which hosts send unasked, is not counted.
  uint64_t unroutable = 0;
  // For a NIC that was not plugged in or had no room, or from one while the fabric had no room.
  uint64_t undelivered = 0;

  uint64_t all_drops() const { return dropped() + unroutable + undelivered; }
  ElementCounters& operator+=(const ElementCounters& other);
};

struct LinkStatus {
  ElementCounters counters;
  fabric::LinkCondition condition;  // the worse of the two directions
};

// A running fabric at one moment.
struct FabricStatus {
  fabric::Topology topology;
  Time now{};                         // since the start; the faults' times count from there too
  std::vector<LinkStatus> links;      // by Topology::link_number
  std::vector<fabric::Fault> faults;  // those in force
  uint64_t captured = 0;
  std::string capture_failure;  // why the capture ended early

  ElementCounters counters(const fabric::Element& element) const;
};

}  // namespace mrc::lab
