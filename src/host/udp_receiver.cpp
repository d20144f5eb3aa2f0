#include "host/udp_receiver.hpp"

#include <linux/in6.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <sys/epoll.h>

#include <algorithm>
#include <utility>
#include <bit>
#include <cstring>

#include "wire/packet_codec.hpp"

namespace mrc::host {
namespace {

using transport::port_bit;
using transport::PortMask;

// Then it is time to answer.
constexpr unsigned kPacketsPerCall = 128;
constexpr unsigned kRoundsPerCall = 8;

// Few enough that what the kernel has copied is still in the nearest caches when it is placed.
constexpr unsigned kLargeDatagramsPerRead = 2;
constexpr size_t kLargeDatagram = 16384;

// Takes a quarter off the senders' windows in each round trip.
constexpr uint8_t kPenalty = 32;
constexpr Duration kPenaltyTime = 500us;

UdpSocket open_socket(const LocalPlane& plane, uint16_t port) {
  if (port != 0) return {plane, port};
  try {
    return {plane, wire::kDefaultUdpPort};
  } catch (const BadInput&) {
    return {plane, 0};  // another device on this host has the standard port
  }
}

}  // namespace

UdpReceiver::UdpReceiver(const std::vector<LocalPlane>& planes, const DeviceOptions& options, Peers& peers)
    : peers_(peers), buffer_bytes_(std::numeric_limits<uint32_t>::max()) {
  if (planes.size() > 1) {
    epoll_ = FileDescriptor(epoll_create1(EPOLL_CLOEXEC));
    if (!epoll_) throw system_failure("creating an epoll instance");
  }
  for (const LocalPlane& local : planes) {
    Plane& plane =
        planes_.emplace_back(Plane{.ip = local.ip, .socket = open_socket(local, options.udp_port)});
    const UdpSocket& socket = plane.socket;
    plane.offload = options.offload && socket.set(SOL_UDP, UDP_GRO, 1);
    socket.set_ip(IP_RECVTOS, IPV6_FLOWINFO, 1);
    socket.set(SOL_SOCKET, SO_RXQ_OVFL, 1);
    socket.set(SOL_SOCKET, SO_RCVBUF, static_cast<int>(options.receive_buffer_bytes));
    buffer_bytes_ = std::min<uint32_t>(buffer_bytes_, socket.get(SOL_SOCKET, SO_RCVBUF).value_or(0));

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
unsigned UdpReceiver::receive(Time now, transport::Nic& nic) {
  packets_ = 0;
  PortMask pending = readable_planes();
  for (unsigned round = 0;
       pending != 0 && round < kRoundsPerCall && packets_ < kPacketsPerCall * planes_.size(); ++round) {
    for (PortMask left = pending; left != 0; left &= left - 1) {
      const unsigned plane = std::countr_zero(left);
      if (!read(now, nic, plane)) pending &= ~port_bit(plane);
    }
  }
  if (pending != 0 && is_nearly_full(planes_[std::countr_zero(pending)]))
    overloaded_until_ = now + kPenaltyTime;
  nic.set_back_pressure(now < overloaded_until_ ? kPenalty : 0);
  return packets_;
}

bool UdpReceiver::is_nearly_full(const Plane& plane) const {
  std::array<uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  return getsockopt(plane.socket.get(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) == 0 &&
         memory[SK_MEMINFO_RMEM_ALLOC] > buffer_bytes_ / 8 * 7;
}

bool UdpReceiver::read(Time now, transport::Nic& nic, unsigned number) {
  Plane& plane = planes_[number];
  const unsigned most = plane.batch_size;
  const unsigned count = batch_.read(plane.socket.get(), most);
  for (unsigned at = 0; at < count; ++at) {
    const ReceiveBatch::Datagram datagram = batch_[at];
    if (datagram.overflows.value_or(plane.kernel_overflows) != plane.kernel_overflows) {
      plane.overflows += *datagram.overflows - std::exchange(plane.kernel_overflows, *datagram.overflows);
      overloaded_until_ = now + kPenaltyTime;
    }
    plane.batch_size =
        datagram.bytes.size() > kLargeDatagram ? kLargeDatagramsPerRead : ReceiveBatch::kMaxDatagrams;
    on_datagram(now, nic, number, datagram);
  }
  return count == most;
}

void UdpReceiver::on_datagram(Time now, transport::Nic& nic, unsigned number,
                              const ReceiveBatch::Datagram& datagram) {
  Plane& plane = planes_[number];
  const wire::IpAddress source = datagram.source->ip();
  const uint16_t source_port = datagram.source->port();
  in_.entropy = wire::make_entropy(datagram.flow_label, source_port);
  in_.port = static_cast<uint8_t>(number);
  in_.congested = static_cast<wire::Ecn>(datagram.traffic_class & 3) == wire::Ecn::congested;
  in_.trim = wire::DscpMap{}.trim(datagram.traffic_class >>
                                  2);  // only re-marked, or the kernel would have dropped it

  wire::IcrcSeed seed{};
  size_t seeded_size = SIZE_MAX;
  std::span<const uint8_t> rest = datagram.bytes;
  do {
    const std::span<const uint8_t> bytes = rest.first(std::min(datagram.segment_size, rest.size()));
    rest = rest.subspan(bytes.size());
    ++packets_;
    if (plane.injected_loss > 0 && random_.chance(plane.injected_loss)) continue;
    if (std::exchange(seeded_size, bytes.size()) != bytes.size()) {
      seed = wire::icrc_seed(source, plane.ip, source_port, plane.socket.port(),
                             static_cast<uint16_t>(wire::kUdpSize + bytes.size()));
    }
    if (!wire::icrc_matches(seed, bytes) ||
        wire::decode_packet(bytes, in_.packet) != wire::DecodeStatus::ok) {
      ++malformed_;
    } else if (in_.packet.bth.dqp == wire::kEndpointQpn) {
      deliver_to_endpoint(now, nic, source);
    } else {
      deliver(now, nic, source, bytes.data() + wire::headers_size(in_.packet.bth));
    }
  } while (!rest.empty());
}

void UdpReceiver::deliver(Time now, transport::Nic& nic, const wire::IpAddress& source,
                          const uint8_t* payload) {
  const transport::Qp* qp = nic.find_qp(in_.packet.bth.dqp);
  if (qp == nullptr || !peers_[qp->config().peer].plane_of(source, in_.port)) {
    ++stray_;
    return;
  }
  in_.peer = qp->config().peer;
  const transport::Placement placement = nic.on_packet(now, in_);
  if (placement.size != 0)
    std::memcpy(reinterpret_cast<void*>(placement.destination), payload, placement.size);
  if (wire::is_write(in_.packet.bth.opcode)) {
    Plane& plane = planes_[in_.port];
    ++plane.packets;
    plane.bytes += placement.size;
    plane.marks += in_.congested ? 1 : 0;
  }
}

// These name no QP, and devices on one host share its addresses, so each of those is taken for the
// sender. They share its ports as well, and an answer that nobody asked for is ignored.
void UdpReceiver::deliver_to_endpoint(Time now, transport::Nic& nic, const wire::IpAddress& source) {
  bool known = false;
  for (in_.peer = 0; in_.peer < peers_.size(); ++in_.peer) {
    Peer& peer = peers_[in_.peer];
    const std::optional<unsigned> plane =
        peer.users != 0 && peer.identity != 0 ? peer.plane_of(source, in_.port) : std::nullopt;
    if (!plane) continue;
    known = true;
    if (*plane == in_.port) {
      nic.on_packet(now, in_);
    } else {
      peer.crossing_seen = {static_cast<uint8_t>(*plane), in_.port};
    }
  }
  if (!known) ++stray_;
}

void UdpReceiver::add_statistics(DeviceStatistics& statistics) const {
  statistics.malformed += malformed_;
  statistics.stray += stray_;
  for (size_t at = 0; at < planes_.size(); ++at) {
    PlaneStatistics& plane = statistics.planes[at];
    plane.receive_offload = planes_[at].offload;
    plane.received_packets = planes_[at].packets;
    plane.received_bytes = planes_[at].bytes;
    plane.congestion_marks = planes_[at].marks;
    plane.receive_overflows = planes_[at].overflows;
  }
}

}  // namespace mrc::host
