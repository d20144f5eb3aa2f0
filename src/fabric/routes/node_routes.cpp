#include "fabric/routes/node_routes.hpp"

#include <algorithm>
#include <set>

#include "base/core/check.hpp"
#include "base/core/random.hpp"
#include "softmrc/error.hpp"

namespace mrc::fabric {
namespace {

// Enough for a full set and its spares, on any number of planes.
constexpr unsigned kMaxPathsPerPlane = engine::EvProfile::kMaxSize / engine::kMaxPlanes;

bool bit_of(const Ipv6Bytes& address, unsigned bit) { return (address[bit / 8] >> (7 - bit % 8) & 1) != 0; }

bool covers(const Route& route, const Ipv6Bytes& address) {
  for (unsigned bit = 0; bit < route.prefix_length; ++bit)
    if (bit_of(route.prefix, bit) != bit_of(address, bit)) return false;
  return true;
}

void set_bit(Ipv6Bytes& address, unsigned bit) { address[bit / 8] |= static_cast<uint8_t>(0x80 >> bit % 8); }

// Returns whether all of them were clear.
bool add_bits(Ipv6Bytes& address, const Ipv6Bytes& bits) {
  bool clear = true;
  for (size_t at = 0; at < address.size(); ++at) {
    clear = clear && (address[at] & bits[at]) == 0;
    address[at] |= bits[at];
  }
  return clear;
}

// Returns whether the sum fits.
bool add_steps(Ipv6Bytes& sum, const Ipv6Bytes& step, uint32_t count) {
  uint64_t carry = 0;
  for (size_t at = step.size(); at-- > 0; carry >>= 8) {
    carry += sum[at] + uint64_t{step[at]} * count;
    sum[at] = static_cast<uint8_t>(carry);
  }
  return carry == 0;
}

Ipv6Bytes bits_used_by(const Route::Choice& choice) {
  Ipv6Bytes used{};
  Ipv6Bytes sum{};
  for (uint32_t n = 1; n < choice.count; ++n) {
    if (!add_steps(sum, choice.step, 1)) throw BadInput("a step times its count does not fit in an address");
    add_bits(used, sum);
  }
  return used;
}

Ipv6Bytes bits_used_by(const Route::Copy& copy) {
  if (std::max(copy.from, copy.to) + copy.bits > 128)
    throw BadInput("a copy goes past the end of an address");
  Ipv6Bytes used{};
  for (unsigned bit = 0; bit < copy.bits; ++bit) set_bit(used, copy.to + bit);
  return used;
}

// Choices may count on in one field, as a spine's place and its core do in the core's uSID.
Ipv6Bytes bits_used_by_choices(const Route& route) {
  constexpr uint64_t kMostPathsSharingBits = 1 << 14;
  Ipv6Bytes used{};
  bool shared = false;
  for (const Route::Choice& choice : route.choices) shared = !add_bits(used, bits_used_by(choice)) || shared;
  if (!shared) return used;
  if (path_count(route) > kMostPathsSharingBits)
    throw BadInput("a choice sets bits that another sets too, and they make over 16,384 paths");
  std::vector<Ipv6Bytes> sums(path_count(route));
  for (uint32_t path = 0; path < sums.size(); ++path) {
    std::copy_n(make_ev(route, 0, path).value.begin(), used.size(), sums[path].begin());
    add_bits(used, sums[path]);
  }
  std::sort(sums.begin(), sums.end());
  if (std::adjacent_find(sums.begin(), sums.end()) != sums.end())
    throw BadInput("a choice sets bits that another sets too, so that two paths are the same");
  return used;
}

// The numbers of all paths, or of a sample.
std::vector<uint32_t> choose_paths(uint32_t paths, Random& random) {
  std::set<uint32_t> chosen;
  for (uint32_t last = paths - std::min(paths, kMaxPathsPerPlane); last < paths; ++last)
    if (!chosen.insert(random.below(last + 1)).second) chosen.insert(last);
  return {chosen.begin(), chosen.end()};
}

}  // namespace

void check_route(const Route& route, unsigned planes) {
  Ipv6Bytes taken = route.base;
  const auto take = [&taken](const Ipv6Bytes& used, const char* part) {
    if (!add_bits(taken, used)) throw BadInput(std::string(part) + " sets bits that another part sets too");
  };
  for (const Route::Copy& copy : route.copies) take(bits_used_by(copy), "a copy");
  take(bits_used_by(Route::Choice{route.plane_step, planes}), "the plane's step");
  take(bits_used_by_choices(route), "a choice");
}

const Route* find_route(const NodeRoutes& routes, const IpAddress& peer) {
  if (peer.version != IpVersion::v6) return nullptr;
  const Route* best = nullptr;
  for (const Route& route : routes.routes)
    if ((best == nullptr || route.prefix_length > best->prefix_length) && covers(route, peer.bytes))
      best = &route;
  return best;
}

Ipv6Bytes route_to(const Route& route, const IpAddress& peer) {
  Ipv6Bytes destination = route.base;
  for (const Route::Copy& copy : route.copies) {
    MRC_CHECK(std::max(copy.from, copy.to) + copy.bits <= 128);
    for (unsigned bit = 0; bit < copy.bits; ++bit)
      if (bit_of(peer.bytes, copy.from + bit)) set_bit(destination, copy.to + bit);
  }
  return destination;
}

uint64_t path_count(const Route& route) {
  uint64_t paths = 1;
  for (const Route::Choice& choice : route.choices)
    paths = std::min<uint64_t>(paths * choice.count, UINT32_MAX);
  return paths;
}

engine::Ev make_ev(const Route& route, unsigned plane, uint32_t path) {
  Ipv6Bytes sum{};
  add_steps(sum, route.plane_step, plane);
  for (const Route::Choice& choice : route.choices) {
    add_steps(sum, choice.step, path % choice.count);
    path /= choice.count;
  }
  engine::Ev ev{.plane = static_cast<uint8_t>(plane)};
  std::copy(sum.begin(), sum.end(), ev.value.begin());
  return ev;
}

engine::EvProfile::Pointer make_profile(const Route& route, unsigned planes, unsigned at_least,
                                        uint64_t seed) {
  MRC_CHECK(planes > 0 && path_count(route) > 0);
  Random random(seed);
  std::vector<engine::Ev> evs;
  for (unsigned plane = 0; plane < planes; ++plane) {
    const std::vector<uint32_t> paths = choose_paths(static_cast<uint32_t>(path_count(route)), random);
    // Whole rounds, so that every path gets the same share.
    const size_t rounds =
        std::clamp<size_t>((at_least + paths.size() - 1) / paths.size(), 1,
                           std::max<size_t>(engine::EvProfile::kMaxSize / planes / paths.size(), 1));
    for (size_t round = 0; round < rounds; ++round)
      for (const uint32_t path : paths) evs.push_back(make_ev(route, plane, path));
  }
  return engine::EvProfile::listed(engine::EvFormat::srv6, std::move(evs));
}

}  // namespace mrc::fabric
