// What a responder adds for RC: it carries out requests strictly in order.
//
// An early packet is staged and SACKed, so loss recovery and congestion control see no difference. It is
// checked only when its turn comes. So all before a bad request succeed, nothing after it is placed, and a
// region that has gone meanwhile is not written.

#include "protocol/engine/responder.hpp"

namespace mrc::engine {

[[gnu::noinline]] Placement Responder::on_rc_request(Time now, const Incoming& in, Seq seq) {
  const auto ahead = static_cast<uint32_t>(seq - arrivals_.expected());
  if (ahead == 0 && !lacks_receive(in.packet)) {
    const std::optional<Placement> placement = admit(in.packet, seq, in.port);
    if (!placement) return {};
    if (!staged_.empty()) staged_.pop_front();
    record(now, in, seq, true);
    return {placement->destination, placement->size, Placement::Kind::in_order};
  }
  // The packet at the in-order point is always taken, so that no QP depends on others to make room.
  if (ahead != 0 && nic_.staging.size() >= nic_.config.max_staged) {
    nic_.counters.drop(Drop::staging_full);  // a NACK would bring it straight back; a loss slows the sender
    return {};
  }
  while (staged_.size() <= ahead) staged_.push_back(Staging::kNoSlot);
  staged_[ahead] = nic_.staging.add(in.packet);
  record(now, in, seq, false);
  if (ahead == 0) queue_rnr_nak(in.port);
  const uint32_t size = wire::payload_size(in.packet);
  return {staged_[ahead], size <= qp_.mtu ? size : 0, Placement::Kind::staged};  // a longer one will fail
}

bool Responder::lacks_receive(const wire::Packet& packet) const {
  return wire::has_immediate(packet.bth.opcode) && receives_.empty();
}

[[gnu::noinline]] bool Responder::admit_staged(uint8_t port) {
  const Staging::Slot slot = staged_.front();
  if (lacks_receive(nic_.staging[slot])) {
    queue_rnr_nak(port);
    return false;
  }
  const std::optional<Placement> placement = admit(nic_.staging[slot], arrivals_.expected(), port);
  if (!placement) return false;
  staged_.pop_front();
  nic_.staging.make_due({.destination = placement->destination, .size = placement->size, .slot = slot});
  return true;
}

// Only the requester starts a retry, so an immediate that it has given up on is never delivered.
[[gnu::noinline]] void Responder::retry_immediate(uint8_t port) {
  const uint32_t messages_before = messages_;
  catch_up(port);
  if (messages_ != messages_before) queue_ack(port);
}

void Responder::queue_rnr_nak(uint8_t port) {
  queue({.trigger = arrivals_.expected(), .qpn = qp_.qpn, .kind = Reply::Kind::rnr_nak, .port = port});
}

void Responder::discard_staged() {
  for (; !staged_.empty(); staged_.pop_front()) {
    if (staged_.front() != Staging::kNoSlot) nic_.staging.remove(staged_.front());
  }
}

}  // namespace mrc::engine
