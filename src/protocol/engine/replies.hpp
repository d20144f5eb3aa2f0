#pragma once

#include <algorithm>
#include <cstdint>

#include "base/core/ring.hpp"
#include "protocol/engine/types.hpp"

namespace mrc::engine {

// The timestamp of a packet that we answer.
struct Echo {
  Time arrived{};
  wire::Timestamp timestamp;

  // The answer's tx_timestamp field, if it leaves now.
  uint16_t field(Time now, bool service_time) const {
    const int64_t spent = service_time ? std::chrono::duration_cast<WireTicks>(now - arrived).count() : 0;
    if (!timestamp.present) return static_cast<uint16_t>(std::min<int64_t>(spent, 0xffff));
    return static_cast<uint16_t>(timestamp.ticks + (timestamp.private_unit ? 0 : spent));
  }
};

// A control packet that a QP owes. It records only the trigger: the packet is filled in when a port
// can take it, so it is as fresh as it can be.
struct Reply {
  enum class Kind : uint8_t { sack, probe_answer, nack, ack, rnr_nak, reverse_probe };

  Echo echo;
  Seq trigger = 0;  // for a probe, its id
  uint32_t qpn = 0;
  wire::Entropy entropy = 0;
  uint16_t udp_length = 0;
  Kind kind = Kind::sack;
  wire::NackReason reason{};
  uint8_t port = 0;
  bool marked = false;
  bool retransmit = false;
};

// A NIC's replies in order. A ticket finds one again for as long as it waits.
class Replies {
 public:
  using Ticket = uint64_t;
  static constexpr Ticket kNoTicket = 0;

  bool empty() const { return queue_.empty(); }
  void prefetch() const { queue_.prefetch(128); }
  Reply& front() { return queue_.front(); }

  void pop_front() {
    queue_.pop_front();
    ++first_;
  }

  // Gives kNoTicket if too many wait. All control packets may be lost, so that is safe.
  Ticket push(const Reply& reply) {
    if (queue_.size() >= kLimit) return kNoTicket;
    queue_.push_back(reply);
    return first_ + queue_.size() - 1;
  }

  // So that a later QP with the same number does not send them.
  void cancel(uint32_t qpn) {
    for (uint32_t at = 0; at < queue_.size(); ++at) {
      if (queue_[at].qpn == qpn) queue_[at].qpn = 0;
    }
  }

  Reply* find(Ticket ticket) {
    return ticket >= first_ ? &queue_[static_cast<uint32_t>(ticket - first_)] : nullptr;
  }

 private:
  static constexpr uint32_t kLimit = 1 << 16;

  Ring<Reply> queue_;
  Ticket first_ = 1;
};

}  // namespace mrc::engine
