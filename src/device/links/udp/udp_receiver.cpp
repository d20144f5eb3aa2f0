#include "device/links/udp/udp_receiver.hpp"

#include <linux/in6.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <sys/epoll.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "protocol/wire/packet_codec.hpp"

namespace mrc::device {
namespace {

using engine::port_bit;
using engine::PortMask;

// Then it is time to answer.
constexpr unsigned kPacketsPerCall = 128;
constexpr unsigned kRoundsPerCall = 8;

// Few enough that what the kernel has copied is still in the nearest caches when it is placed.
constexpr unsigned kLargeDatagramsPerRead = 2;
constexpr size_t kLargeDatagram = 16384;

UdpSocket open_socket(const LocalPlane& plane, uint16_t port) {
  if (port != 0) return {plane, port};
  try {
    return {plane, wire::kDefaultUdpPort};
  } catch (const BadInput&) {
    return {plane, 0};  // another device on this host has the standard port
  }
}

}  // namespace

UdpReceiver::UdpReceiver(const std::vector<LocalPlane>& planes, const DeviceOptions& options,
                         Ingress& ingress, DeviceStatistics& statistics)
    : ingress_(ingress), statistics_(statistics), buffer_bytes_(std::numeric_limits<uint32_t>::max()) {
  statistics.planes.resize(planes.size());
  if (planes.size() > 1) {
    epoll_ = FileDescriptor(epoll_create1(EPOLL_CLOEXEC));
    if (!epoll_) throw system_failure("creating an epoll instance");
  }
  for (const LocalPlane& local : planes) {
    Plane& plane =
        planes_.emplace_back(Plane{.ip = local.ip, .socket = open_socket(local, options.udp_port)});
    const UdpSocket& socket = plane.socket;
    statistics.planes[planes_.size() - 1].receive_offload =
        options.offload && socket.set(SOL_UDP, UDP_GRO, 1);
    socket.set_ip(IP_RECVTOS, IPV6_FLOWINFO, 1);
    socket.set(SOL_SOCKET, SO_RXQ_OVFL, 1);
    if (local.is_ipv6()) socket.set(SOL_UDP, UDP_NO_CHECK6_RX, 1);  // the standard sends no UDP checksum
    socket.set(SOL_SOCKET, SO_RCVBUF, static_cast<int>(options.receive_buffer_bytes));
    const std::optional<int> granted = socket.get(SOL_SOCKET, SO_RCVBUF);
    if (!granted) throw system_failure("asking for the size of a socket's buffer");
    buffer_bytes_ = std::min<uint32_t>(buffer_bytes_, *granted);

    epoll_event event{.events = EPOLLIN, .data = {.u32 = static_cast<uint32_t>(planes_.size() - 1)}};
    if (epoll_ && epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.get(), &event) != 0)
      throw system_failure("watching a UDP socket");
  }
}

PortMask UdpReceiver::readable_planes() const {
  if (!epoll_) return 1;
  std::array<epoll_event, kMaxPlanes> events;
  PortMask planes = 0;
  for (int at = epoll_wait(epoll_.get(), events.data(), kMaxPlanes, 0); at > 0; --at)
    planes |= port_bit(events[at - 1].data.u32);
  return planes;
}

// The planes take turns, so that a backlog is not reordered by the order in which it is read.
unsigned UdpReceiver::receive(Time now, engine::Nic& nic) {
  packets_ = 0;
  PortMask pending = readable_planes();
  for (unsigned round = 0;
       pending != 0 && round < kRoundsPerCall && packets_ < kPacketsPerCall * planes_.size(); ++round) {
    for (PortMask left = pending; left != 0; left &= left - 1) {
      const unsigned plane = std::countr_zero(left);
      if (!read(now, nic, plane)) pending &= ~port_bit(plane);
    }
  }
  while (pending != 0 && !is_nearly_full(planes_[std::countr_zero(pending)])) pending &= pending - 1;
  if (pending != 0) ingress_.on_overload(now);
  ingress_.end_batch(now, nic);
  return packets_;
}

bool UdpReceiver::is_nearly_full(const Plane& plane) const {
  std::array<uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  return getsockopt(plane.socket.get(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) == 0 &&
         memory[SK_MEMINFO_RMEM_ALLOC] > buffer_bytes_ / 8 * 7;
}

bool UdpReceiver::read(Time now, engine::Nic& nic, unsigned number) {
  Plane& plane = planes_[number];
  const unsigned most = plane.batch_size;
  const unsigned count = batch_.read(plane.socket.get(), most);
  for (unsigned at = 0; at < count; ++at) {
    const ReceiveBatch::Datagram datagram = batch_[at];
    if (datagram.overflows.value_or(plane.kernel_overflows) != plane.kernel_overflows) {
      statistics_.planes[number].receive_overflows +=
          *datagram.overflows - std::exchange(plane.kernel_overflows, *datagram.overflows);
      ingress_.on_overload(now);
    }
    plane.batch_size =
        datagram.bytes.size() > kLargeDatagram ? kLargeDatagramsPerRead : ReceiveBatch::kMaxDatagrams;
    on_datagram(now, nic, number, datagram);
  }
  return count == most;
}

void UdpReceiver::on_datagram(Time now, engine::Nic& nic, unsigned number,
                              const ReceiveBatch::Datagram& datagram) {
  Plane& plane = planes_[number];
  const IpAddress source = datagram.source->ip();
  const uint16_t source_port = datagram.source->port();
  in_.entropy = wire::make_entropy(datagram.flow_label, source_port);
  in_.port = static_cast<uint8_t>(number);
  in_.congested = static_cast<wire::Ecn>(datagram.traffic_class & 3) == wire::Ecn::congested;
  // Only re-marked, or the kernel would have dropped it.
  in_.trim = wire::DscpMap{}.trim(datagram.traffic_class >> 2);

  wire::IcrcSeed seed{};
  size_t seeded_size = SIZE_MAX;
  const auto icrc_matches = [&](std::span<const uint8_t> bytes) {
    if (std::exchange(seeded_size, bytes.size()) != bytes.size()) {
      seed = wire::icrc_seed(source, plane.ip, source_port, plane.socket.port(),
                             static_cast<uint16_t>(wire::kUdpSize + bytes.size()));
    }
    return wire::icrc_matches(seed, bytes);
  };
  std::span<const uint8_t> rest = datagram.bytes;
  do {
    const std::span<const uint8_t> bytes = rest.first(std::min(datagram.segment_size, rest.size()));
    rest = rest.subspan(bytes.size());
    ++packets_;
    if (ingress_.loses_next(number)) continue;
    const bool is_well_formed = wire::decode_packet(bytes, in_.packet) == wire::DecodeStatus::ok;
    if (is_well_formed && (in_.packet.bth.encrypted || icrc_matches(bytes))) {
      ingress_.deliver(now, nic, in_, source, bytes);
    } else {
      ++statistics_.malformed;
    }
  } while (!rest.empty());
}

}  // namespace mrc::device
