#include "fabric/plan/path_lookup.hpp"

#include <fmt/core.h>

#include "base/core/mac_address.hpp"
#include "base/core/number.hpp"
#include "base/core/suggest.hpp"
#include "fabric/model/element.hpp"
#include "fabric/model/switch.hpp"
#include "protocol/engine/config.hpp"
#include "protocol/wire/frame_codec.hpp"

namespace mrc::plan {
namespace {

// Fills in what a device would for this EV, and returns its plane.
uint32_t steer_by_srv6(const Configuration& configuration, uint32_t from, uint32_t to, const EvQuery& query,
                       wire::Encapsulation& headers) {
  const fabric::NodeRoutes routes = configuration.routes(from);
  const IpAddress peer = nic_address(configuration.topology(), to, 0);
  const fabric::Route* route = find_route(routes, peer);
  if (route == nullptr) throw BadInput(fmt::format("the routes of nic{} have none to nic{}", from, to));
  const engine::PathConfig defaults;
  const uint32_t planes = configuration.topology().planes();
  const auto profile = make_profile(*route, planes, (defaults.active + defaults.spares) / planes, 0);
  if (profile->count_on(0) < path_count(*route)) {
    throw BadInput(
        fmt::format("each device draws its own EVs from the {} paths of a plane; give a packet's outer "
                    "destination instead",
                    path_count(*route)));
  }
  unsigned ev = query.ev;
  if (ev >= profile->size()) ev = profile->srv6_ev_with_port(static_cast<uint16_t>(ev)).value_or(UINT16_MAX);
  const bool has_label = query.ev > UINT16_MAX;
  if (ev >= profile->size() || (has_label && query.ev != profile->entropy(ev))) {
    throw BadInput(fmt::format(
        "nic{} has no such EV to nic{}: they are 0 to {}, or on the wire {:#x} to {:#x}", from, to,
        profile->size() - 1, profile->entropy(0) & 0xffff, profile->entropy(profile->size() - 1) & 0xffff));
  }
  if (query.plane && query.plane != profile->plane(ev))
    throw BadInput(fmt::format("this EV is on p{}; leave the plane out", profile->plane(ev)));
  headers.set_entropy(profile->entropy(ev));
  headers.envelope = {headers.ip};
  headers.envelope->ip.destination = {profile->destination(ev, route_to(*route, peer))};
  return profile->plane(ev);
}

uint32_t steer_by_entropy(const fabric::Topology& topology, const EvQuery& query,
                          wire::Encapsulation& headers) {
  if (!query.plane && topology.planes() > 1)
    throw BadInput("without SRv6 an EV does not name its plane; give that too");
  const uint32_t plane = query.plane.value_or(0);
  if (plane >= topology.planes()) throw BadInput(fmt::format("the fabric has no p{}", plane));
  headers.set_entropy(query.ev);
  return plane;
}

void trace(const Configuration& configuration, fabric::Node from, uint32_t to, std::span<uint8_t> frame,
           NamedPath& path) {
  const fabric::Topology& topology = configuration.topology();
  path.hops.push_back(to_string(from));
  for (fabric::PortId exit{from}; const std::optional<fabric::PortId> far = topology.peer(exit);) {
    path.links.push_back(to_string(link_element(topology, exit)));
    path.hops.push_back(to_string(far->node));
    if (far->node.tier == fabric::Tier::nic) {
      if (far->node.index != to) path.problem = "it reaches the wrong NIC";
      return;
    }
    const fabric::Verdict verdict = fabric::Switch(configuration.table(far->node)).forward(frame);
    if (!verdict.forwarded()) {
      path.problem = fmt::format("{} drops it: {}", path.hops.back(), to_string(verdict.drop));
      return;
    }
    exit = {far->node, verdict.port};
  }
  path.problem = "it leaves by a port that is unwired";
}

// Of p2.leaf5 or nic7.p2.
std::string_view plane_in_name(std::string_view name) {
  const size_t dot = name.find('.');
  return name.starts_with("nic") ? name.substr(dot + 1) : name.substr(0, dot);
}

std::string with_separator(const std::vector<std::string>& names, const char* separator) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : separator) + name;
  return text;
}

}  // namespace

std::string NamedPath::text() const {
  std::string text = with_separator(hops, " > ") + '\n';
  if (!links.empty()) text += fmt::format("links: {}\naddress: {}\n", with_separator(links, ", "), address);
  return problem.empty() ? text : text + problem + '\n';
}

Json NamedPath::json() const {
  const Json path = Json::object({{"ok", problem.empty()},
                                  {"address", address},
                                  {"hops", std::vector<Json>(hops.begin(), hops.end())},
                                  {"links", std::vector<Json>(links.begin(), links.end())}});
  return problem.empty() ? path : path.with(Json::object({{"error", problem}}));
}

NamedPath name_address(std::string_view text) {
  NamedPath path{.address = std::string(text)};
  std::optional<fabric::Node> owner;
  if (const std::optional<MacAddress> mac = parse_mac(text)) {
    owner = fabric::node_at(*mac);
  } else if (const std::optional<IpAddress> address = parse_ip_address(text.substr(0, text.find('/')))) {
    owner = fabric::nic_at(*address);
    if (address->version == IpVersion::v6) path.hops = fabric::path_names(address->bytes);
  } else {
    throw BadInput(fmt::format("{} is neither an IPv6 nor a MAC address", in_quotes(text)));
  }
  if (owner) path.hops = {to_string(*owner)};
  if (path.hops.empty()) {
    throw BadInput(fmt::format(
        "{} names nothing in the address plan, which has paths under 5f00::/16, NICs under fd6d::/16 "
        "and MAC addresses under 02:6d",
        in_quotes(text)));
  }
  for (const std::string& hop : path.hops) {
    if (plane_in_name(hop) != plane_in_name(path.hops.front())) path.problem = "no link joins two planes";
  }
  return path;
}

uint32_t parse_ev(std::string_view text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  if (const auto ev = to_number<uint32_t>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10)) return *ev;
  throw BadInput(fmt::format("{} is not a number of up to 32 bits, such as 42 or 0xc02a", in_quotes(text)));
}

NamedPath name_ev(const Configuration& configuration, const EvQuery& query) {
  const fabric::Topology& topology = configuration.topology();
  const uint32_t from = parse_nic(query.from, topology);
  const uint32_t to = parse_nic(query.to, topology);
  wire::Frame frame{.packet = {{.opcode = wire::Opcode::write_only}, wire::Write{}}};
  wire::Encapsulation& headers = frame.encapsulation;
  const uint32_t plane = configuration.config().forwarding == fabric::Forwarding::srv6
                             ? steer_by_srv6(configuration, from, to, query, headers)
                             : steer_by_entropy(topology, query, headers);
  headers.ip.source = nic_address(topology, from, plane);
  headers.ip.destination = nic_address(topology, to, plane);
  std::vector<uint8_t> bytes(wire::frame_size(frame));
  wire::encode_frame(frame, bytes);

  NamedPath path{.address = to_string(headers.outermost().destination)};
  trace(configuration, {fabric::Tier::nic, static_cast<uint8_t>(plane), from}, to, bytes, path);
  return path;
}

}  // namespace mrc::plan
