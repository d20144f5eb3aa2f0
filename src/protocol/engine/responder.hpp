#pragma once

#include <cstdint>
#include <optional>

#include "base/core/ring.hpp"
#include "protocol/engine/arrivals.hpp"
#include "protocol/engine/nic_state.hpp"

namespace mrc::engine {

// The receiving half of a QP: checks and places packets, completes immediates, and answers.
class Responder {
 public:
  Responder(const QpConfig& qp, NicState& nic) : qp_(qp), nic_(nic), advertised_mpr_(qp.local.mpr) {}
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;
  ~Responder();

  PostResult post_receive(uint64_t id);
  void advertise(uint8_t mpr) { advertised_mpr_ = std::clamp<uint8_t>(mpr, 1, qp_.local.mpr); }

  // A Write, or a request that MRC does not have.
  Placement on_request(Time now, const Incoming& in);
  void on_probe(Time now, const Incoming& in, const wire::Probe& probe);
  // After a failure of the peer's making, in case the first NAK was lost.
  void repeat_nak(uint8_t port);

  // Returns false if the reply has lost its purpose while it waited.
  bool fill(Time now, const Reply& reply, wire::Packet& out);

  Status failure() const { return failure_; }
  void flush();

  // Whether the packet is in the window and has yet to arrive.
  bool awaits(wire::Psn packet) const {
    const int32_t ahead = wire::distance(psn(arrivals_.expected()), packet);
    return ahead < window() && !arrivals_.has(arrivals_.expected() + ahead);
  }
  const Arrivals& arrivals() const { return arrivals_; }
  uint64_t payload_bytes() const { return payload_bytes_; }
  size_t heap_bytes() const {
    return arrivals_.heap_bytes() + immediates_.heap_bytes() + receives_.heap_bytes() + staged_.heap_bytes();
  }

 private:
  struct Immediate {
    Seq seq = 0;
    uint32_t value = 0;
    uint32_t message_size = 0;
    bool solicited = false;
  };

  Reply reply_to(Time now, const Incoming& in, Reply::Kind kind, Seq trigger) const;
  Replies::Ticket queue(const Reply& reply);
  void queue_ack(uint8_t port);
  void queue_sack(Time now, const Incoming& in, Seq seq);
  void queue_nack(Time now, const Incoming& in, Seq seq, wire::NackReason reason);
  void on_trimmed(Time now, const Incoming& in, Seq seq);
  bool refuses(Time now, const Incoming& in, Seq seq);
  bool has_valid_size(wire::Opcode opcode, const wire::Write& write) const;
  std::optional<Placement> admit(const wire::Packet& packet, Seq seq, uint8_t port);
  void hold_immediate(const Immediate& immediate);
  void record(Time now, const Incoming& in, Seq seq, bool in_turn);
  // Moves the in-order point past what came early. Returns whether any of that asked for an acknowledgement.
  bool catch_up(uint8_t port);
  void finish_message(uint8_t port);
  void fail(wire::Syndrome syndrome, Seq seq, uint8_t port);
  // All that was negotiated stays acceptable: packets may predate a smaller advertisement.
  Seq window() const { return qp_.local.mpr * kPsnsPerMpr; }
  wire::Psn psn(Seq seq) const { return qp_.first_received_psn + seq; }
  void fill_sack(Time now, const Reply& reply, wire::Packet& out);

  // In responder_rc.cpp.
  Placement on_rc_request(Time now, const Incoming& in, Seq seq);
  bool lacks_receive(const wire::Packet& packet) const;
  // The packet at the in-order point is here, but is an immediate that found no receive.
  bool is_not_ready() const { return arrivals_.has(arrivals_.expected()); }
  bool admit_staged(uint8_t port);
  void retry_immediate(uint8_t port);
  void queue_rnr_nak(uint8_t port);
  void discard_staged();

  const QpConfig& qp_;
  NicState& nic_;
  Arrivals arrivals_;
  Ring<Immediate> immediates_;  // in order of PSN
  Ring<uint64_t> receives_;
  Ring<Staging::Slot> staged_;  // by PSN, from the in-order point
  Replies::Ticket waiting_sack_ = Replies::kNoTicket;
  Replies::Ticket waiting_ack_ = Replies::kNoTicket;
  Seq waiting_since_ = 0;  // the first trigger that the waiting SACK stands for
  Seq failed_at_ = 0;
  uint64_t payload_bytes_ = 0;
  FairShare::Sender share_;
  uint32_t received_bytes_ = 0;  // nominal; wraps, as the 24 bits reported of it do
  uint32_t sack_credit_ = 0;
  uint32_t messages_ = 0;
  uint8_t advertised_mpr_;
  uint8_t restores_owed_ = 0;
  bool stays_shrunk_ = false;  // by back-pressure that is not to be undone at once
  wire::Syndrome syndrome_ = wire::Syndrome::ack;
  Status failure_ = Status::success;
};

}  // namespace mrc::engine
