#include "tools/lab/fabric_status.hpp"

#include <algorithm>

namespace mrc::lab {

ElementCounters& ElementCounters::operator+=(const ElementCounters& other) {
  packets += other.packets;
  bytes += other.bytes;
  marked += other.marked;
  trimmed += other.trimmed;
  overflowed += other.overflowed;
  no_carrier += other.no_carrier;
  lost += other.lost;
  peak_queue = std::max(peak_queue, other.peak_queue);
  from_nics += other.from_nics;
  from_nics_bytes += other.from_nics_bytes;
  to_nics += other.to_nics;
  to_nics_bytes += other.to_nics_bytes;
  unroutable += other.unroutable;
  undelivered += other.undelivered;
  return *this;
}

ElementCounters FabricStatus::counters(const fabric::Element& element) const {
  ElementCounters sum;
  for (const fabric::PortId port : links_of(topology, element))
    sum += links[topology.link_number(port)].counters;
  return sum;
}

}  // namespace mrc::lab
