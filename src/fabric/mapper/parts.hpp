#pragma once

// The elements of one plane that can be blamed, by number: its links first, then bundles, transceivers,
// switches and the plane itself. One that the agents' loops cross only together with a smaller one is left
// out, since nothing could tell the two apart.

#include <array>
#include <span>
#include <vector>

#include "fabric/mapper/loops.hpp"
#include "fabric/model/element.hpp"

namespace mrc::mapper {

using Part = uint32_t;

class Parts {
 public:
  // `agents`: the NICs that probe.
  Parts(const fabric::Topology& topology, std::span<const uint32_t> agents);

  const fabric::Topology& topology() const { return topology_; }
  uint32_t count() const { return links() + static_cast<uint32_t>(groups_.size()); }
  uint32_t links_covered() const { return links_covered_; }
  bool covers(uint32_t link) const { return over_[link].is_covered; }
  fabric::Element element(Part part, uint32_t plane) const;
  uint32_t size(Part part) const { return part < links() ? 1 : groups_[part - links()].links; }
  bool is_plane(Part part) const { return part == plane_; }
  bool is_optic(Part part) const { return kind(part) == fabric::Element::Kind::optic; }
  bool is_switch_or_plane(Part part) const {
    return kind(part) == fabric::Element::Kind::node || kind(part) == fabric::Element::Kind::plane;
  }

  // Calls visit(part, crossings) once for each part of a loop, with how often a probe is at risk there.
  template <class Visit>
  void for_each(const Loop& loop, Visit visit) const {
    if (plane_ != kNone) visit(plane_, 1U);
    Part last_optic = kNone;
    for (uint32_t at = 0; at < loop.length; ++at) {
      const Over& over = over_[loop.links[at]];
      visit(loop.links[at], 2U);
      if (over.bundle != kNone) visit(over.bundle, 2U);
      if (over.lower_optic != kNone && over.lower_optic != last_optic) visit(over.lower_optic, 2U);
      if (over.upper_optic != kNone) visit(over.upper_optic, 2U);
      if (over.upper_switch != kNone) visit(over.upper_switch, at + 1 == loop.length ? 1U : 2U);
      last_optic = over.upper_optic;
    }
  }

 private:
  static constexpr Part kNone = ~0U;

  // What else holds a link.
  struct Over {
    Part bundle = kNone;
    Part lower_optic = kNone;
    Part upper_optic = kNone;
    Part upper_switch = kNone;
    bool is_covered = false;
  };
  struct Group {
    fabric::Element element;
    uint32_t links;
  };
  // A port that probes can reach.
  struct Reached {
    uint32_t port;
    uint32_t link;
    fabric::Node neighbour;
  };

  uint32_t links() const { return static_cast<uint32_t>(over_.size()); }
  fabric::Element::Kind kind(Part part) const {
    return part < links() ? fabric::Element::Kind::member : groups_[part - links()].element.kind;
  }
  Part add(const fabric::Element& element, size_t link_count);
  void add_groups_of(fabric::Node node, std::span<const Reached> ports);

  fabric::Topology topology_;
  std::vector<Over> over_;
  std::vector<Group> groups_;
  Part plane_ = kNone;
  uint32_t links_covered_ = 0;
};

}  // namespace mrc::mapper
