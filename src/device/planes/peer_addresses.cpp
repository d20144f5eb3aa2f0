#include "device/planes/peer_addresses.hpp"

#include <fmt/core.h>
#include <net/if.h>

#include <cstdlib>

#include "base/text/setting.hpp"
#include "fabric/routes/node_routes.hpp"

namespace mrc::device {
namespace {

// to + (peer - from), on addresses of one version.
IpAddress moved(IpAddress to, const IpAddress& from, const IpAddress& peer) {
  int carry = 0;
  for (size_t at = to.version == IpVersion::v4 ? 4 : 16; at-- > 0;) {
    const int sum = to.bytes[at] + peer.bytes[at] - from.bytes[at] + carry;
    to.bytes[at] = static_cast<uint8_t>(sum);
    carry = sum >> 8;
  }
  return to;
}

std::vector<IpAddress> read_peer(const Setting& peer, const std::vector<LocalPlane>& planes) {
  peer.allow_only({"planes"});
  const Setting list = peer.get("planes");
  const std::vector<Setting> entries = peer.all("planes");
  if (entries.size() != planes.size())
    list.fail(fmt::format("this device has {} planes, but the list has {}", planes.size(), entries.size()));
  std::vector<IpAddress> ips;
  for (const Setting& entry : entries) {
    const std::optional<IpAddress> ip = parse_ip_address(entry.text());
    if (!ip) entry.fail(fmt::format("'{}' is not an IP address", entry.text()));
    if (ip->version != planes[ips.size()].ip.version) {
      entry.fail(fmt::format("{} cannot be reached from {}, this host's address on plane {}", entry.text(),
                             to_string(planes[ips.size()].ip), ips.size()));
    }
    ips.push_back(*ip);
  }
  return ips;
}

}  // namespace

std::vector<LocalPlane> planes_of(const fabric::NodeRoutes& routes) {
  std::vector<LocalPlane> planes;
  for (const fabric::NodeRoutes::Port& port : routes.ports) {
    const unsigned index =
        routes.link == fabric::NodeRoutes::Link::packet ? if_nametoindex(port.interface.c_str()) : 0;
    planes.push_back({.ip = port.address, .interface = port.interface, .interface_index = index});
  }
  return planes;
}

std::vector<LocalPlane> planes_of(const DeviceOptions& options) {
  if (options.routes.empty()) return find_planes(options.planes);
  return planes_of(fabric::read_node_routes(options.routes));
}

IpAddress first_address_of(const std::vector<LocalPlane>& planes, unsigned plane, const IpAddress& address) {
  return moved(planes.front().ip, planes[plane].ip, address);
}

PeerAddresses::PeerAddresses(std::vector<LocalPlane> planes, const std::string& file)
    : planes_(std::move(planes)) {
  if (file.empty()) return;
  const Setting top = Setting::read_file(file);
  top.allow_only({"peer"});
  for (const Setting& peer : top.all("peer")) {
    const std::vector<IpAddress> ips = read_peer(peer, planes_);
    if (!listed_.emplace(ips.front().bytes, ips).second)
      peer.fail(fmt::format("{} is listed twice", to_string(ips.front())));
  }
}

PeerAddresses PeerAddresses::from_environment(std::vector<LocalPlane> planes) {
  const char* const file = std::getenv("MRC_PEERS");
  return {std::move(planes), file != nullptr ? file : ""};
}

std::vector<SocketAddress> PeerAddresses::of(const IpAddress& first, uint16_t udp_port) const {
  const auto entry = listed_.find(first.bytes);
  const bool is_listed = entry != listed_.end() && entry->second.front() == first;
  std::vector<SocketAddress> addresses;
  for (const IpAddress& ip : is_listed ? entry->second : derive(first))
    addresses.push_back(planes_[addresses.size()].address_of(ip, udp_port));
  return addresses;
}

std::vector<IpAddress> PeerAddresses::derive(const IpAddress& first) const {
  const IpAddress& ours = planes_.front().ip;
  if (first.version != ours.version || is_loopback(first) != is_loopback(ours)) {
    throw BadInput(fmt::format("{} cannot be reached from {}; name both ends' planes with 'mrc run --planes'",
                               to_string(first), to_string(ours)));
  }
  std::vector<IpAddress> ips;
  for (const LocalPlane& plane : planes_) {
    if (plane.ip.version != ours.version && first != ours)
      throw BadInput(
          fmt::format("the planes mix IPv4 and IPv6, so a peers file must list {}", to_string(first)));
    ips.push_back(moved(plane.ip, ours, first));
  }
  return ips;
}

}  // namespace mrc::device
