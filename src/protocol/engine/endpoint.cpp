#include "protocol/engine/endpoint.hpp"

namespace mrc::engine {
namespace {

// Of each kind. Far below 2^16, so the ids of outstanding requests are distinct.
constexpr uint32_t kMaxWaiting = 16384;

template <class T>
void push_forgetting_oldest(Ring<T>& ring, const T& item) {
  if (ring.size() >= kMaxWaiting) ring.pop_front();
  ring.push_back(item);
}

}  // namespace

std::optional<uint16_t> Endpoint::call(EndpointCall call) {
  if (!call.profile) call.profile = nic_.config.profile;
  if (call.ev >= call.profile->size() || outbox_.size() >= kMaxWaiting) return std::nullopt;
  if (call.op == wire::EndpointOp::port_status) call.traffic_class = wire::TrafficClass::control;
  // A request that was lost is forgotten before its id comes round again.
  while (!outstanding_.empty() && static_cast<uint16_t>(next_id_ - outstanding_.front().id) > 2 * kMaxWaiting)
    outstanding_.pop_front();
  outbox_.push_back({.call = std::move(call), .id = next_id_});
  return next_id_++;
}

std::optional<EndpointAnswer> Endpoint::poll_answer() {
  release_backlog(answers_);
  return answers_.take_front();
}

[[gnu::noinline]] std::optional<PortMask> Endpoint::on_packet(Time now, const Incoming& in) {
  if (const auto* response = std::get_if<wire::EndpointResponse>(&in.packet.body)) {
    on_response(now, in, *response);
    return std::nullopt;
  }
  const auto* request = std::get_if<wire::EndpointRequest>(&in.packet.body);
  if (request == nullptr || request->op > wire::EndpointOp::ev_probe) {
    nic_.counters.drop(Drop::unknown_operation);
    return std::nullopt;
  }
  const std::optional<uint16_t> ev = nic_.draw_ev(nic_.config.profile, in.peer, in.port, nic_.usable_ports());
  if (ev && outbox_.size() < kMaxWaiting) {
    outbox_.push_back({.call = {.peer = in.peer,
                                .op = request->op,
                                .profile = nic_.config.profile,
                                .ev = *ev,
                                .traffic_class = wire::TrafficClass::control},
                       .echo = Echo{now, request->timestamp},
                       .id = static_cast<uint16_t>(in.packet.bth.psn)});
  } else {
    nic_.counters.drop(Drop::reply_backlog);
  }
  if (request->op != wire::EndpointOp::port_status) return std::nullopt;
  return request->port_mask >> (nic_.config.port_status_from_bit_1 ? 1 : 0);
}

void Endpoint::on_response(Time now, const Incoming& in, const wire::EndpointResponse& response) {
  for (uint32_t at = outstanding_.size(); at-- > 0;) {
    const Outstanding request = outstanding_[at];
    if (request.id != static_cast<uint16_t>(in.packet.bth.psn) || request.peer != in.peer) continue;
    // The request had no timestamp, so this field is the peer's service time, or 0.
    const Duration rtt = std::max<Duration>(now - request.sent - WireTicks{response.timestamp}, 1ns);
    push_forgetting_oldest(answers_, {.id = request.id,
                                      .peer = request.peer,
                                      .port = request.port,
                                      .rtt = rtt,
                                      .arrived = now,
                                      .without_service_time = response.timestamp != 0});
    outstanding_.erase(at);
    return;
  }
}

[[gnu::noinline]] bool Endpoint::next_packet(Time now, PortMask ready, Outgoing& out) {
  // One busy port must not hold up the others' messages for long.
  constexpr uint32_t kLookAhead = 64;
  for (uint32_t at = 0; at < std::min(outbox_.size(), kLookAhead);) {
    const Message& message = outbox_[at];
    const PortMask port = port_bit(message.call.profile->plane(message.call.ev));
    const bool can_ever_leave = (nic_.usable_ports() & port) != 0;
    if (can_ever_leave && (ready & port) == 0) {
      ++at;
      continue;
    }
    if (can_ever_leave) fill(now, message, out);
    outbox_.erase(at);
    release_backlog(outbox_);
    if (can_ever_leave) return true;
  }
  return false;
}

void Endpoint::fill(Time now, const Message& message, Outgoing& out) {
  const EndpointCall& call = message.call;
  call.profile->direct(call.ev, out);
  out.peer = call.peer;
  out.qpn = wire::kEndpointQpn;
  out.source = call.filler;
  out.traffic_class = call.traffic_class;
  out.packet.bth = {
      .opcode = wire::Opcode::endpoint_request, .dqp = wire::kEndpointQpn, .psn = wire::Psn{message.id}};
  if (message.echo) {
    out.packet.bth.opcode = wire::Opcode::endpoint_response;
    out.packet.body = wire::EndpointResponse{.timestamp = message.echo->field(now, nic_.config.service_time),
                                             .op = call.op};
    return;
  }
  const PortMask ports = call.ports_up.value_or(nic_.usable_ports())
                         << (nic_.config.port_status_from_bit_1 ? 1 : 0);
  out.packet.body = wire::EndpointRequest{.port_mask = call.op == wire::EndpointOp::port_status ? ports : 0,
                                          .filler_size = call.filler_size,
                                          .op = call.op,
                                          .vendor_info = call.vendor_info};
  if (call.report_answer)
    push_forgetting_oldest(outstanding_,
                           {.sent = now, .peer = call.peer, .id = message.id, .port = out.port});
}

}  // namespace mrc::engine
