#include "protocol/engine/paths/ev_profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>

#include "base/core/random.hpp"

namespace mrc::engine {
namespace {

constexpr uint16_t kFirstDynamicPort = 0xc000;

uint32_t max_bits(EvFormat format) {
  if (format == EvFormat::srv6) return 256;
  return format == EvFormat::structured ? 32 : 16;
}

uint32_t word_at(const EvValue& value, size_t index) { return value[2 * index] << 8 | value[2 * index + 1]; }

void set_word(EvValue& value, size_t index, uint32_t word) {
  value[2 * index] = static_cast<uint8_t>(word >> 8);
  value[2 * index + 1] = static_cast<uint8_t>(word);
}

wire::Entropy entropy_of(EvFormat format, const EvValue& value, unsigned index) {
  if (format == EvFormat::structured) return word_at(value, 0) << 16 | word_at(value, 1);
  // An SRv6 route is used up on the way, so its echo needs a port of its own.
  const auto port =
      static_cast<uint16_t>(format == EvFormat::ecmp ? word_at(value, 0) : kFirstDynamicPort + index);
  return wire::make_entropy(port, port);
}

bool fits(uint32_t number, uint32_t bits) { return static_cast<uint32_t>(std::bit_width(number)) <= bits; }

void check_counts(unsigned planes, unsigned per_plane) {
  if (planes == 0 || planes > kMaxPlanes) {
    throw BadInput(fmt::format("EV profile: {} planes, but 1 to {} are possible", planes, kMaxPlanes));
  }
  if (per_plane == 0 || per_plane > EvProfile::kMaxSize / planes) {
    throw BadInput(fmt::format("EV profile: {} EVs on each of {} planes, but 1 to {} are possible", per_plane,
                               planes, EvProfile::kMaxSize / planes));
  }
}

void check_fields(const EvLayout& layout, std::span<const EvField> fields) {
  const uint64_t total = std::accumulate(layout.widths.begin(), layout.widths.end(), uint64_t{0});
  if (total > max_bits(layout.format)) {
    throw BadInput(
        fmt::format("EV format: its fields total {} bits, but it has {}", total, max_bits(layout.format)));
  }
  if (fields.size() > layout.widths.size()) {
    throw BadInput(
        fmt::format("EV profile: {} fields, but its format has {}", fields.size(), layout.widths.size()));
  }
  for (size_t index = 0; index < fields.size(); ++index) {
    const EvField& field = fields[index];
    const auto require = [&](bool holds, const char* otherwise) {
      if (!holds) throw BadInput(fmt::format("EV profile, field {}: {}", index, otherwise));
    };
    require(field.width <= 32, "it is wider than 32 bits");
    require(field.width <= layout.widths[index], "it is wider than the format's field");
    require(fits(field.initial, field.width), "its initial value exceeds its width");
    require(fits(field.mask, field.width), "its mask exceeds its width");
    require(fits(field.max, std::popcount(field.mask)), "its maximum needs more bits than its mask has");
    require(field.min <= field.max, "its minimum is above its maximum");
  }
}

uint32_t lay_over(const EvField& field, uint32_t number) {
  uint32_t result = field.initial & ~field.mask;
  for (uint32_t mask = field.mask; mask != 0; mask &= mask - 1, number >>= 1) {
    if ((number & 1) != 0) result |= mask & (0 - mask);
  }
  return result;
}

template <class NumberOf>
EvValue join_fields(const EvLayout& layout, std::span<const EvField> fields, NumberOf number_of) {
  EvValue value{};
  uint32_t end = 0;
  for (size_t index = 0; index < fields.size(); ++index) {
    end += layout.widths[index];
    uint32_t at = end;
    for (uint32_t bits = lay_over(fields[index], number_of(fields[index])); bits != 0; bits >>= 1) {
      --at;
      if ((bits & 1) != 0) value[at / 8] |= static_cast<uint8_t>(0x80 >> at % 8);
    }
  }
  return value;
}

EvValue automatic_value(EvFormat format, unsigned plane, unsigned path, unsigned index) {
  // An odd multiplier keeps the ports distinct and varies all their bits, which switches may cut into fields.
  const auto port = static_cast<uint16_t>(kFirstDynamicPort | index * 10125);
  if (format == EvFormat::ecmp) return ecmp_ev(port);
  if (format == EvFormat::structured)
    return structured_ev(wire::make_entropy(static_cast<uint32_t>(mix(index + 1)), port));
  EvValue value{};
  for (size_t hop = 0; hop < 4; ++hop) set_word(value, 2 + hop, plane << 12 | (hop == 1 ? path : 0));
  return value;
}

}  // namespace

EvValue ecmp_ev(uint16_t source_port) { return structured_ev(uint32_t{source_port} << 16); }

EvValue structured_ev(uint32_t label_and_port) {
  EvValue value{};
  set_word(value, 0, label_and_port >> 16);
  set_word(value, 1, label_and_port);
  return value;
}

EvValue expand_ev(const EvLayout& layout, std::span<const EvField> fields, std::span<const uint8_t> compact) {
  check_fields(layout, fields);
  size_t at = 0;
  return join_fields(layout, fields, [&](const EvField& field) {
    uint32_t number = 0;
    for (int left = std::popcount(field.mask); left > 0; --left, ++at) {
      if (at / 8 >= compact.size()) throw BadInput("EV: it has fewer bits than its profile's masks");
      number = number << 1 | (compact[at / 8] >> (7 - at % 8) & 1);
    }
    return number;
  });
}

EvProfile::Pointer EvProfile::automatic(EvFormat format, unsigned planes, unsigned per_plane) {
  check_counts(planes, per_plane);
  if (format == EvFormat::srv6 && per_plane > 1024) {
    throw BadInput(fmt::format("EV profile: {} spines on a plane, but a uSID has room for 1024", per_plane));
  }
  std::vector<Ev> evs;
  for (unsigned index = 0; index < planes * per_plane; ++index) {
    const auto plane = static_cast<uint8_t>(index / per_plane);
    evs.push_back({automatic_value(format, plane, index % per_plane, index), plane});
  }
  return listed(format, std::move(evs));
}

EvProfile::Pointer EvProfile::listed(EvFormat format, std::vector<Ev> evs) {
  if (evs.empty() || evs.size() > kMaxSize) {
    throw BadInput(fmt::format("EV profile: {} EVs, but 1 to {} are possible", evs.size(), kMaxSize));
  }
  std::stable_sort(evs.begin(), evs.end(), [](const Ev& a, const Ev& b) { return a.plane < b.plane; });
  EvProfile profile;
  profile.format_ = format;
  std::map<std::pair<uint8_t, EvValue>, uint16_t> routes;
  for (const Ev& ev : evs) {
    if (ev.plane >= kMaxPlanes) {
      throw BadInput(
          fmt::format("EV profile: an EV is on plane {}, but the last is {}", ev.plane, kMaxPlanes - 1));
    }
    if (std::any_of(ev.value.begin() + max_bits(format) / 8, ev.value.end(),
                    [](uint8_t byte) { return byte != 0; })) {
      throw BadInput(fmt::format("EV profile: an EV is wider than its format's {} bits", max_bits(format)));
    }
    const uint16_t route = routes.try_emplace({ev.plane, ev.value}, profile.size()).first->second;
    profile.headers_.push_back({entropy_of(format, ev.value, profile.size()), route, ev.plane});
    profile.values_.push_back(ev.value);
    profile.planes_ |= port_bit(ev.plane);
    ++profile.first_[ev.plane + 1];
  }
  std::partial_sum(profile.first_.begin(), profile.first_.end(), profile.first_.begin());
  return std::make_shared<const EvProfile>(std::move(profile));
}

EvProfile::Pointer EvProfile::generated(const EvLayout& layout, std::span<const EvField> fields,
                                        unsigned planes, unsigned per_plane, uint64_t seed) {
  check_counts(planes, per_plane);
  check_fields(layout, fields);
  const auto range = [](const EvField& field) { return uint64_t{field.max} - field.min + 1; };
  uint64_t possible = 1;
  for (const EvField& field : fields) possible = std::min<uint64_t>(possible * range(field), kMaxSize);

  Random random(seed);
  const auto draw = [&](const EvField& field) {
    return static_cast<uint32_t>(field.min + random.next() % range(field));
  };
  std::vector<Ev> evs;
  for (unsigned plane = 0; plane < planes; ++plane) {
    std::set<EvValue> used;
    while (evs.size() < size_t{plane + 1} * per_plane) {
      if (used.size() == possible) used.clear();
      const EvValue value = join_fields(layout, fields, draw);
      if (used.insert(value).second) evs.push_back({value, static_cast<uint8_t>(plane)});
    }
  }
  return listed(layout.format, std::move(evs));
}

std::optional<uint16_t> EvProfile::srv6_ev_with_port(uint16_t port) const {
  const auto ev = static_cast<uint16_t>(port - kFirstDynamicPort);
  return format_ == EvFormat::srv6 && ev < size() ? std::optional{ev} : std::nullopt;
}

Ipv6Bytes EvProfile::destination(unsigned ev, const Ipv6Bytes& route) const {
  Ipv6Bytes address = route;
  for (size_t index = 0; index < address.size(); ++index) address[index] |= values_[ev][index];
  return address;
}

}  // namespace mrc::engine
