#include "device/planes/local_plane.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <memory>

#include "base/os/file_descriptor.hpp"
#include "softmrc/device.hpp"

namespace mrc::device {
namespace {

bool is_link_local(const IpAddress& ip) {
  return ip.version == IpVersion::v6 && ip.bytes[0] == 0xfe && (ip.bytes[1] & 0xc0) == 0x80;
}

std::string list_choices(const std::vector<LocalPlane>& all) {
  constexpr size_t kMaxShown = 12;
  std::string text;
  for (size_t at = 0; at < std::min(all.size(), kMaxShown) && !all[at].link_local; ++at) {
    text += fmt::format("{}{} on {}", text.empty() ? "; it has " : ", ", to_string(all[at].ip),
                        all[at].interface);
  }
  return text;
}

LocalPlane find_plane(const std::string& name, size_t number, const std::vector<LocalPlane>& all) {
  const size_t percent = name.find('%');
  const std::optional<IpAddress> ip = parse_ip_address(std::string_view{name}.substr(0, percent));
  const std::string interface =
      !ip ? name : name.substr(percent == std::string::npos ? name.size() : percent + 1);
  for (LocalPlane plane : all) {
    if ((!ip || !interface.empty()) && plane.interface != interface) continue;
    // All of 127/8 is local, though only one address of it is listed.
    if (ip && is_loopback(*ip) && is_loopback(plane.ip) && ip->version == plane.ip.version) plane.ip = *ip;
    if (!ip || plane.ip == *ip) return plane;
  }
  if (!ip && if_nametoindex(name.c_str()) != 0)
    throw BadInput(fmt::format("plane {}: interface {} has no IP address", number, name));
  throw BadInput(fmt::format("plane {}: '{}' is not an address or interface of this host{}", number, name,
                             list_choices(all)));
}

}  // namespace

std::vector<LocalPlane> host_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw system_failure("listing this host's interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<LocalPlane> all;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    if (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6) continue;
    const IpAddress ip = SocketAddress(entry->ifa_addr).ip();
    // An address on a loopback or dummy device is reached through other interfaces.
    const unsigned flags = entry->ifa_flags;
    const bool carries_packets =
        (flags & IFF_LOOPBACK) == 0 && ((flags & IFF_NOARP) == 0 || (flags & IFF_POINTOPOINT) != 0);
    all.push_back({.ip = ip,
                   .interface = entry->ifa_name,
                   .interface_index = if_nametoindex(entry->ifa_name),
                   .link_local = is_link_local(ip),
                   .pinned = carries_packets});
  }
  const auto rank = [](const LocalPlane& plane) { return int{plane.is_ipv6()} + int{plane.link_local}; };
  std::stable_sort(all.begin(), all.end(), [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  return all;
}

std::vector<LocalPlane> find_planes(std::span<const std::string> names) {
  if (names.empty() || names.size() > kMaxPlanes) {
    throw BadInput(fmt::format("{} planes were given, but 1 to {} are possible", names.size(), kMaxPlanes));
  }
  const std::vector<LocalPlane> all = host_addresses();
  std::vector<LocalPlane> planes;
  for (const std::string& name : names) {
    LocalPlane plane = find_plane(name, planes.size(), all);
    for (size_t other = 0; other < planes.size(); ++other) {
      if (planes[other].ip == plane.ip && planes[other].interface_index == plane.interface_index) {
        throw BadInput(fmt::format("planes {} and {} are both {}; each needs its own address", other,
                                   planes.size(), to_string(plane.ip)));
      }
    }
    plane.pinned = plane.pinned && names.size() > 1;  // a lone plane goes wherever the routes say
    planes.push_back(std::move(plane));
  }
  return planes;
}

}  // namespace mrc::device
