#include "device/links/udp/udp_sender.hpp"

#include <fmt/core.h>
#include <linux/in6.h>
#include <netinet/udp.h>

#include <algorithm>
#include <bit>
#include <set>

namespace mrc::device {
namespace {

using engine::EvFormat;
using engine::port_bit;

// Then it is time to look at what has arrived.
constexpr unsigned kSendsPerCall = 8;

int traffic_class_byte(uint8_t dscp, wire::TrafficClass traffic_class) {
  return dscp << 2 | static_cast<int>(wire::ecn_of(traffic_class));
}

uint32_t socket_key(unsigned plane, wire::Entropy entropy) { return plane << 16 | (entropy & 0xffff); }

UdpSocket open_path(const LocalPlane& plane, uint16_t port, bool shared = false) {
  UdpSocket socket(plane, port, shared);
  socket.pin_to(plane);
  socket.set_ip(IP_RECVERR, IPV6_RECVERR, 1);  // or a full interface queue drops in silence
  // DF is set. Only a path whose MTU shrinks under a connection makes the kernel fragment.
  socket.set_ip(IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_WANT);
  socket.set(SOL_SOCKET, SO_RCVBUF, 0);  // the least possible: nothing is read here
  if (plane.is_ipv6()) {
    socket.set(IPPROTO_IPV6, IPV6_AUTOFLOWLABEL, 0);
    socket.set(IPPROTO_IPV6, IPV6_FLOWINFO_SEND, 1);
  }
  return socket;
}

std::vector<StructuredEv> sorted_evs(std::vector<StructuredEv> evs, size_t planes) {
  if (evs.size() > engine::PathConfig::kMaxEvs) {
    throw BadInput(fmt::format("{} EVs were given, but at most {} are possible", evs.size(),
                               engine::PathConfig::kMaxEvs));
  }
  engine::PortMask covered = 0;
  for (const StructuredEv& ev : evs) {
    if (ev.plane >= planes)
      throw BadInput(
          fmt::format("EV {:#x} is on plane {}, but the last is {}", ev.value, ev.plane, planes - 1));
    if ((ev.value & 0xffff) == 0) throw BadInput(fmt::format("EV {:#x} would have source port 0", ev.value));
    covered |= port_bit(ev.plane);
  }
  if (static_cast<size_t>(std::countr_one(covered)) < planes)
    throw BadInput(fmt::format("plane {} has no EV", std::countr_one(covered)));
  std::stable_sort(evs.begin(), evs.end(), [](const auto& a, const auto& b) { return a.plane < b.plane; });
  return evs;
}

}  // namespace

UdpSender::UdpSender(const std::vector<LocalPlane>& planes, const DeviceOptions& options, const Peers& peers,
                     Keyring& keyring, DeviceStatistics& statistics)
    : peers_(peers),
      keyring_(keyring),
      statistics_(statistics),
      data_class_(traffic_class_byte(options.data_dscp, wire::TrafficClass::no_trim)),
      control_class_(traffic_class_byte(options.control_dscp, wire::TrafficClass::control)) {
  open_paths(planes, options);
  // Older kernels would ignore the request to segment, and send one huge datagram.
  const bool segmentation = options.offload && sockets_.begin()->second.get(SOL_UDP, UDP_SEGMENT).has_value();
  for (const LocalPlane& plane : planes) planes_.push_back({.ip = plane.ip, .port = UdpPort(segmentation)});
  for (unsigned plane = 0; plane < planes_.size(); ++plane) on_port_used(plane);
}

void UdpSender::open_paths(const std::vector<LocalPlane>& planes, const DeviceOptions& options) {
  std::vector<engine::Ev> evs;
  if (options.evs.empty()) {
    const engine::PathConfig defaults;
    const size_t per_plane = defaults.active / planes.size() + defaults.spares / planes.size();
    for (size_t at = 0; at < per_plane * planes.size(); ++at) {
      const auto plane = static_cast<uint8_t>(at / per_plane);
      UdpSocket socket = open_path(planes[plane], 0);
      const uint16_t port = socket.port();
      evs.push_back({engine::ecmp_ev(port), plane});
      sockets_.emplace(socket_key(plane, port), std::move(socket));
    }
    profile_ = engine::EvProfile::listed(EvFormat::ecmp, std::move(evs));
    return;
  }
  for (const StructuredEv& ev : sorted_evs(options.evs, planes.size())) {
    const auto port = static_cast<uint16_t>(ev.value);
    if (socket_for(ev.plane, port) < 0)
      sockets_.emplace(socket_key(ev.plane, port), open_path(planes[ev.plane], port));
    evs.push_back({engine::structured_ev(ev.value), static_cast<uint8_t>(ev.plane)});
  }
  profile_ = engine::EvProfile::listed(EvFormat::structured, std::move(evs));
}

void UdpSender::use_profiles(const std::vector<LocalPlane>& planes,
                             std::span<const engine::EvProfile::Pointer> profiles) {
  std::set<uint32_t> wanted;
  for (const engine::EvProfile::Pointer& profile : profiles) {
    for (unsigned ev = 0; ev < profile->size(); ++ev)
      wanted.insert(socket_key(profile->plane(ev), profile->entropy(ev)));
  }
  // A busy port holds packets for its sockets.
  std::erase_if(shared_sockets_, [&](const auto& entry) {
    return !wanted.contains(entry.first) && (busy_ & port_bit(entry.first >> 16)) == 0;
  });
  for (const uint32_t key : wanted) {
    const auto port = static_cast<uint16_t>(key);
    if (port == 0 || socket_for(key >> 16, port) >= 0) continue;
    try {
      shared_sockets_.emplace(key, open_path(planes[key >> 16], port, true));
    } catch (const Error&) {
      continue;  // the EV stays out of use
    }
  }
}

int UdpSender::socket_for(unsigned plane, wire::Entropy entropy) const {
  for (const auto* sockets : {&sockets_, &shared_sockets_}) {
    if (const auto found = sockets->find(socket_key(plane, entropy)); found != sockets->end())
      return found->second.get();
  }
  return -1;
}

bool UdpSender::send(Time now, engine::Nic& nic, Link::Order order) {
  for (engine::PortMask left = busy_; left != 0; left &= left - 1) {
    const unsigned plane = std::countr_zero(left);
    UdpPort& port = planes_[plane].port;
    if (now >= port.retry_time()) port.retry(now);
    on_port_used(plane);
  }
  if (!nic.may_have_packets()) return false;

  sends_ = 0;
  engine::Outgoing out;
  if (order == Link::Order::data_first) {
    while (sends_ < kSendsPerCall && nic.next_request(now, ~busy_, out)) add(now, out);
  }
  while ((sends_ < kSendsPerCall || out.burst_continues) && nic.next_packet(now, ~busy_, out)) add(now, out);
  flush(now);
  return sends_ != 0;
}

void UdpSender::add(Time now, engine::Outgoing& out) {
  if (!keyring_.prepare(out)) return;
  const Key key{out.peer, out.entropy, out.port, out.traffic_class == wire::TrafficClass::control};
  // An EV probe may be testing the MTU, which would pass for a refused offload.
  const bool goes_alone = out.packet.bth.opcode == wire::Opcode::endpoint_request;
  if (key != key_ || goes_alone) flush(now);
  Plane& plane = planes_[out.port];
  if (batch_.empty()) {
    key_ = key;
    const Peer& peer = peers_[out.peer];
    batch_.start(
        {plane.ip, peer.ips[out.port], static_cast<uint16_t>(out.entropy), peer.addresses[out.port].port()},
        plane.port.segmentation());
  }
  if (out.packet.bth.encrypted) {
    batch_.add(out.packet, payload_of(out), keyring_);
  } else {
    batch_.add(out.packet, payload_of(out));
  }
  count_sent(out, statistics_);
  if (batch_.full() || (!key.control && !out.burst_continues)) flush(now);
}

void UdpSender::flush(Time now) {
  if (batch_.empty()) return;
  const unsigned plane = key_.plane;
  const Peer& peer = peers_[key_.peer];
  UdpPort::Route route{socket_for(plane, key_.entropy), peer.addresses[plane],
                       key_.control ? control_class_ : data_class_};
  if (peer.dscp) route.traffic_class = *peer.dscp << 2 | (route.traffic_class & 3);
  route.to.set_flow_label(key_.entropy >> 16);
  planes_[plane].port.send(now, route, batch_.runs());
  on_port_used(plane);
  batch_.clear();
  ++sends_;
}

Time UdpSender::deadline() const {
  Time deadline = kNever;
  for (engine::PortMask left = busy_; left != 0; left &= left - 1) {
    deadline = std::min(deadline, planes_[std::countr_zero(left)].port.retry_time());
  }
  return deadline;
}

void UdpSender::on_port_used(unsigned plane) {
  const UdpPort& port = planes_[plane].port;
  busy_ = port.busy() ? busy_ | port_bit(plane) : busy_ & ~port_bit(plane);
  statistics_.planes[plane].send_offload = port.segmentation();
  statistics_.planes[plane].send_errors = port.errors();
}

}  // namespace mrc::device
