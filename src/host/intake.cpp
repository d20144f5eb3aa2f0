#include "host/intake.hpp"

#include <cstring>

namespace mrc::host {

void Intake::deliver(Time now, transport::Nic& nic, transport::Incoming& in, const wire::IpAddress& source,
                     const uint8_t* payload) {
  if (in.packet.bth.dqp == wire::kEndpointQpn) return deliver_to_endpoint(now, nic, in, source);
  const transport::Qp* qp = nic.find_qp(in.packet.bth.dqp);
  if (qp == nullptr || !peers_[qp->config().peer].plane_of(source, in.port)) {
    ++statistics_.stray;
    return;
  }
  in.peer = qp->config().peer;
  const transport::Placement placement = nic.on_packet(now, in);
  if (placement.size != 0)
    std::memcpy(reinterpret_cast<void*>(placement.destination), payload, placement.size);
  if (!wire::is_write(in.packet.bth.opcode)) return;
  PlaneStatistics& plane = statistics_.planes[in.port];
  ++(in.trim == wire::Trim::none ? plane.received_packets : plane.trimmed);
  plane.received_bytes += placement.size;
  plane.congestion_marks += in.congested ? 1 : 0;
}

// These name no QP, and devices on one host share its addresses, so each of those is taken for the
// sender. They share its ports as well, and an answer that nobody asked for is ignored.
void Intake::deliver_to_endpoint(Time now, transport::Nic& nic, transport::Incoming& in,
                                 const wire::IpAddress& source) {
  bool known = false;
  for (in.peer = 0; in.peer < peers_.size(); ++in.peer) {
    Peer& peer = peers_[in.peer];
    const std::optional<unsigned> plane =
        peer.users != 0 && peer.identity != 0 ? peer.plane_of(source, in.port) : std::nullopt;
    if (!plane) continue;
    known = true;
    if (*plane == in.port) {
      nic.on_packet(now, in);
    } else {
      peer.crossing_seen = {static_cast<uint8_t>(*plane), in.port};
    }
  }
  if (!known) ++statistics_.stray;
}

}  // namespace mrc::host
