#include "device/control/state.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/wire/bytes.hpp"

namespace mrc::control {
namespace {

constexpr size_t kMaxDrainText = 200;

bool has_prefix(const Ipv6Bytes& address, const Ipv6Bytes& prefix, unsigned length) {
  for (unsigned at = 0; 8 * at < length; ++at) {
    if ((address[at] ^ prefix[at]) >> (8 - std::min(length - 8 * at, 8U)) != 0) return false;
  }
  return true;
}

bool has_hops(const Ipv6Bytes& destination, std::span<const wire::Usid> hops) {
  constexpr wire::UsidFormat kUsids = wire::UsidFormat::f3216;
  std::array<wire::Usid, wire::usid_capacity(kUsids)> route{};
  for (uint32_t at = 0; at < route.size(); ++at) route[at] = wire::usid_at(kUsids, destination, at);
  return std::search(route.begin(), route.end(), hops.begin(), hops.end()) != route.end();
}

bool is_plain_text(std::string_view text) {
  return text.size() <= kMaxDrainText && std::all_of(text.begin(), text.end(), [](char letter) {
           return static_cast<uint8_t>(letter) >= ' ' && letter != '\x7f';
         });
}

bool is_sound(const PathRule& rule) { return rule.plane < engine::kMaxPlanes && rule.peers_length <= 128; }

}  // namespace

std::string_view to_string(ProfileState state) {
  constexpr std::array<std::string_view, 3> kWords{"init", "offline", "online"};
  return kWords[static_cast<size_t>(state)];
}

std::string_view to_string(EvMode mode) {
  constexpr std::array<std::string_view, 3> kWords{"auto", "explicit", "generated"};
  return kWords[static_cast<size_t>(mode)];
}

std::string_view to_string(Drain::Author author) {
  return author == Drain::Author::mapper ? "mapper" : "operator";
}

bool PathRule::matches(unsigned path_plane, const IpAddress& peer, const Ipv6Bytes* destination) const {
  return path_plane == plane && has_prefix(peer.bytes, peers, peers_length) &&
         (hops.empty() || (destination != nullptr && has_hops(*destination, hops)));
}

PortMask State::closed_ports(unsigned ports) const {
  const PortMask all = engine::first_ports(ports);
  PortMask closed = disabled_ports & all;
  for (const Drain::Author author : {Drain::Author::administrator, Drain::Author::mapper}) {
    for (const Drain& each : drains) {
      for (const PathRule& rule : each.rules) {
        const PortMask with_it = (closed | engine::port_bit(rule.plane)) & all;
        if (each.author == author && rule.is_whole_port() && with_it != all) closed = with_it;
      }
    }
  }
  return closed;
}

uint32_t State::free_evs() const {
  uint32_t left = kMaxEvs;
  for (const auto& [id, profile] : ev_profiles) left -= std::min(left, profile.count);
  return left;
}

void State::drain(Drain drain) {
  if (drain.name.empty() || !is_plain_text(drain.name) || !is_plain_text(drain.reason)) {
    throw Failure(EINVAL,
                  fmt::format("a drain's name and reason take up to {} bytes, and no control characters",
                              kMaxDrainText));
  }
  if (!std::all_of(drain.rules.begin(), drain.rules.end(), is_sound))
    throw Failure(EINVAL, fmt::format("a rule of {} has no such plane or prefix", drain.name));
  const auto earlier = std::find_if(drains.begin(), drains.end(), [&](const Drain& other) {
    return other.name == drain.name && other.author == drain.author;
  });
  if (earlier != drains.end()) {
    *earlier = std::move(drain);
    return;
  }
  if (drains.size() >= kMaxDrains)
    throw Failure(ENOSPC, fmt::format("a device can have at most {} drains", kMaxDrains));
  drains.push_back(std::move(drain));
}

bool State::undrain(std::string_view name, Drain::Author author) {
  return std::erase_if(drains,
                       [&](const Drain& each) { return each.name == name && each.author == author; }) != 0;
}

}  // namespace mrc::control
