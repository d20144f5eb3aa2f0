#pragma once

// Which way each NIC's probe goes. In one turn no link carries more than one, which is what bounds their
// share. From turn to turn a NIC moves on to another uplink, so that no two links keep sharing their fate.

#include <array>
#include <cstdint>

#include "fabric/model/topology.hpp"

namespace mrc::mapper {

// Up from a NIC over these links, and back down over the same. It is alike in every plane.
struct Loop {
  std::array<uint32_t, 3> links{};  // as Topology::link_number counts those of plane 0, so first the NIC's
  uint32_t length = 1;              // 1 turns at the leaf, 2 at a spine and 3 at a core

  uint32_t nic() const { return links[0]; }
};

class Loops {
 public:
  // Throws BadInput if some link cannot be addressed.
  explicit Loops(const fabric::Topology& topology);

  Loop of(uint32_t nic, uint64_t turn) const;
  // In so many turns, each NIC takes every loop that it can.
  uint32_t cycle() const { return at_leaf_.places * (at_spine_.uplinks > 0 ? at_spine_.places : 1); }

 private:
  // A switch's downlinks are dealt onto places. The first places are its uplinks, and the rest turn round.
  struct Wheel {
    Wheel(uint32_t downlinks, uint32_t uplink_count);
    uint32_t place(uint32_t downlink, uint64_t turn) const {
      return (downlink + static_cast<uint32_t>(turn % places) * step) % places;
    }

    uint32_t uplinks;
    uint32_t places;
    uint32_t step;
  };

  fabric::Topology topology_;
  Wheel at_leaf_;
  Wheel at_spine_;
};

// The port that a loop leaves by at each of its switches, in order.
struct Hops {
  std::array<fabric::PortId, 5> ports;
  uint32_t count = 0;
};
Hops hops_of(const fabric::Topology& topology, const Loop& loop, uint32_t plane);

}  // namespace mrc::mapper
