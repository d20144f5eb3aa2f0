#include "device/links/udp/udp_link.hpp"

#include "protocol/wire/ip_header.hpp"

namespace mrc::device {
namespace {

// Half a scheduler's time slice: a window then lasts for a whole one.
constexpr Duration kJitter = 1500us;
// A burst holds up its plane for this long at most.
constexpr Duration kBurstTime = 500us;
// What the kernel charges a socket for the smallest datagram, rounded up.
constexpr uint32_t kSmallDatagramCharge = 1024;

}  // namespace

UdpLink::UdpLink(const DeviceOptions& options, const Peers& peers, Keyring& keyring, Ingress& ingress,
                 DeviceStatistics& statistics)
    : planes_(find_planes(options.planes)),
      receiver_(planes_, options, ingress, statistics),
      sender_(planes_, options, peers, keyring, statistics) {}

// The kernel charges about twice a full packet's size. Half of the planes may fail, and the rest
// still hold a window.
Link::Room UdpLink::room() const {
  const uint64_t buffers = uint64_t{receiver_.buffer_bytes()} * std::max<size_t>(planes_.size() / 2, 1);
  return {.bytes = buffers * 3 / 8, .packets = buffers / kSmallDatagramCharge};
}

void UdpLink::configure(engine::NicConfig& config) const {
  config.profile = sender_.profile();
  config.burst = {.packets = kMaxBurst, .bytes = SendBatch::kMaxRunBytes, .time = kBurstTime};
  config.jitter = kJitter;
}

engine::PathConfig UdpLink::paths_to(const Peer& /*peer*/) {
  if (sender_.profile()->format() == engine::EvFormat::ecmp) return {};
  return {.active = engine::PathConfig::kMaxEvs, .spares = 0};  // whoever listed them wants them all used
}

uint32_t UdpLink::udp_size_limit(const Peer& peer, unsigned plane) const {
  return route_mtu(planes_[plane], peer.addresses[plane]).value_or(UINT16_MAX) -
         wire::ip_header_size(planes_[plane].ip.version);
}

}  // namespace mrc::device
