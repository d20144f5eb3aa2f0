#pragma once

// The parts of a fabric, by the names that people use for them.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/model/topology.hpp"

namespace mrc::fabric {

// Fields that a kind does not use are 0.
struct Element {
  enum class Kind : uint8_t {
    all,
    plane,   // p2
    nic,     // nic7
    node,    // p2.leaf5, p2.spine3, p0.core1, and nic7.p2, which is also that NIC's link
    bundle,  // p2.leaf5-spine3, p0.spine3-core1: every link between the two
    member,  // p2.leaf5-spine3.link1
    optic,   // p2.leaf5.optic0, nic7.optic0: the transceiver of some neighbouring ports
  };

  Kind kind = Kind::all;
  Node node;           // of a link, the lower one
  uint32_t upper = 0;  // the index of a link's upper switch
  uint32_t part = 0;   // which member or optic

  bool operator==(const Element&) const = default;
};

// These throw BadInput with the cause and a suggestion; the caller adds the place.
Element parse_element(std::string_view name, const Topology& topology);
uint32_t parse_nic(std::string_view name, const Topology& topology);  // nic7 or 7

std::string to_string(const Element& element);
std::string to_string(Node node);

// The smallest element that holds a wired port's link.
Element link_element(const Topology& topology, PortId port);

// An element stands for links: a switch for all of its own, a plane for all within it. Gives the lower ends.
std::vector<PortId> links_of(const Topology& topology, const Element& element);
// The tiers that those lower ends are in.
std::vector<Tier> lower_tiers_of(const Topology& topology, const Element& element);
// The reverse of links_of: every element that stands for a wired port's link.
std::vector<Element> elements_over(const Topology& topology, PortId port);
// Whether every link of `inner` is one of `outer`.
bool contains(const Topology& topology, const Element& outer, const Element& inner);

}  // namespace mrc::fabric
