#include "host/frames/node_routes.hpp"

#include <algorithm>
#include <set>

#include "base/check.hpp"
#include "base/random.hpp"

namespace mrc::host {
namespace {

using wire::Ipv6Bytes;

// Enough for a full set and its spares, on any number of planes.
constexpr unsigned kMaxPathsPerPlane = transport::EvProfile::kMaxSize / transport::kMaxPlanes;

bool bit_of(const Ipv6Bytes& address, unsigned bit) { return (address[bit / 8] >> (7 - bit % 8) & 1) != 0; }

bool covers(const Route& route, const Ipv6Bytes& address) {
  for (unsigned bit = 0; bit < route.prefix_length; ++bit)
    if (bit_of(route.prefix, bit) != bit_of(address, bit)) return false;
  return true;
}

void add_steps(transport::EvValue& sum, const Ipv6Bytes& step, uint32_t count) {
  uint64_t carry = 0;
  for (size_t at = step.size(); at-- > 0; carry >>= 8) {
    carry += sum[at] + uint64_t{step[at]} * count;
    sum[at] = static_cast<uint8_t>(carry);
  }
}

uint64_t path_count(const Route& route) {
  uint64_t paths = 1;
  for (const Route::Choice& choice : route.choices)
    paths = std::min<uint64_t>(paths * choice.count, UINT32_MAX);
  return paths;
}

// The numbers of all paths, or of a sample.
std::vector<uint32_t> choose_paths(uint32_t paths, Random& random) {
  std::set<uint32_t> chosen;
  for (uint32_t last = paths - std::min(paths, kMaxPathsPerPlane); last < paths; ++last)
    if (!chosen.insert(random.below(last + 1)).second) chosen.insert(last);
  return {chosen.begin(), chosen.end()};
}

transport::Ev make_ev(const Route& route, unsigned plane, uint32_t path) {
  transport::Ev ev{.plane = static_cast<uint8_t>(plane)};
  add_steps(ev.value, route.plane_step, plane);
  for (const Route::Choice& choice : route.choices) {
    add_steps(ev.value, choice.step, path % choice.count);
    path /= choice.count;
  }
  return ev;
}

}  // namespace

const Route* find_route(const NodeRoutes& routes, const wire::IpAddress& peer) {
  if (peer.version != wire::IpVersion::v6) return nullptr;
  const Route* best = nullptr;
  for (const Route& route : routes.routes)
    if ((best == nullptr || route.prefix_length > best->prefix_length) && covers(route, peer.bytes))
      best = &route;
  return best;
}

Ipv6Bytes route_to(const Route& route, const wire::IpAddress& peer) {
  Ipv6Bytes destination = route.base;
  for (const Route::Copy& copy : route.copies) {
    MRC_CHECK(std::max(copy.from, copy.to) + copy.bits <= 128);
    for (unsigned bit = 0; bit < copy.bits; ++bit) {
      const unsigned to = copy.to + bit;
      if (bit_of(peer.bytes, copy.from + bit)) destination[to / 8] |= static_cast<uint8_t>(0x80 >> to % 8);
    }
  }
  return destination;
}

transport::EvProfile::Pointer make_profile(const Route& route, unsigned planes, unsigned at_least,
                                           uint64_t seed) {
  MRC_CHECK(planes > 0 && path_count(route) > 0);
  Random random(seed);
  std::vector<transport::Ev> evs;
  for (unsigned plane = 0; plane < planes; ++plane) {
    const std::vector<uint32_t> paths = choose_paths(static_cast<uint32_t>(path_count(route)), random);
    // Whole rounds, so that every path gets the same share.
    const size_t rounds =
        std::clamp<size_t>((at_least + paths.size() - 1) / paths.size(), 1,
                           std::max<size_t>(transport::EvProfile::kMaxSize / planes / paths.size(), 1));
    for (size_t round = 0; round < rounds; ++round)
      for (const uint32_t path : paths) evs.push_back(make_ev(route, plane, path));
  }
  return transport::EvProfile::listed(transport::EvFormat::srv6, std::move(evs));
}

}  // namespace mrc::host
