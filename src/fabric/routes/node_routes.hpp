#pragma once

// All that one NIC knows about the fabric that it is plugged into.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/engine/paths/ev_profile.hpp"
#include "protocol/wire/ethernet.hpp"
#include "protocol/wire/traffic_class.hpp"
#include "protocol/wire/usid.hpp"

namespace mrc::fabric {

// The IP MTUs that a link of whole frames can have.
constexpr uint32_t kMinFrameMtu = 1280;
constexpr uint32_t kMaxFrameMtu = 9216;

// The SRv6 paths to a range of peers. A path's outer destination is `base`, with bits of the peer's
// address copied in, plus plane x plane_step, plus n x step for each choice, with n below its count.
// The three parts share no bits.
struct Route {
  // Bits count from the top of an address.
  struct Copy {
    uint8_t from = 0;
    uint8_t to = 0;
    uint8_t bits = 0;
    bool operator==(const Copy&) const = default;
  };
  struct Choice {
    Ipv6Bytes step{};
    uint32_t count = 1;
    bool operator==(const Choice&) const = default;
  };

  Ipv6Bytes prefix{};  // matched against the peer's address on plane 0; the longest wins
  uint8_t prefix_length = 0;
  Ipv6Bytes base{};
  std::vector<Copy> copies;
  Ipv6Bytes plane_step{};
  std::vector<Choice> choices;
  bool operator==(const Route&) const = default;
};

struct NodeRoutes {
  enum class Link : uint8_t { packet, memory };

  // One for each plane, in order.
  struct Port {
    std::string interface;  // for a memory link, only a label
    IpAddress address;      // IPv6
    MacAddress mac{};
    MacAddress gateway{};  // the leaf's
  };

  std::string name;  // "nic7"
  Link link = Link::packet;
  std::string fabric_socket;  // where a memory link attaches
  engine::EvFormat forwarding = engine::EvFormat::srv6;
  wire::UsidFormat usid_format = wire::UsidFormat::f3216;
  bool routing_header = false;  // carry a copy of the path, so that captures show it on every hop
  bool trimming = true;
  wire::DscpMap dscps;
  std::vector<Port> ports;
  std::vector<Route> routes;  // SRv6 only
};

// The file is TOML. Reading throws BadInput with the file, the line and the cause.
NodeRoutes read_node_routes(const std::string& path);
std::string format_node_routes(const NodeRoutes& routes);

// Throws BadInput unless the route's parts fit in an address and share no bits.
void check_route(const Route& route, unsigned planes);
// The route to a peer, or null.
const Route* find_route(const NodeRoutes& routes, const IpAddress& peer);
// The peer's part of every outer destination.
Ipv6Bytes route_to(const Route& route, const IpAddress& peer);
// The paths in one plane, and the EV's part of one of them.
uint64_t path_count(const Route& route);
engine::Ev make_ev(const Route& route, unsigned plane, uint32_t path);
// All the EVs. Paths are repeated until each plane has `at_least` EVs, which then differ in their
// flow labels and so spread over a bundle's members; of very many paths it draws a sample.
engine::EvProfile::Pointer make_profile(const Route& route, unsigned planes, unsigned at_least,
                                        uint64_t seed);

}  // namespace mrc::fabric
