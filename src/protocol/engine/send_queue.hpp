#pragma once

#include <cstdint>

#include "base/core/ring.hpp"
#include "protocol/engine/nic_state.hpp"

namespace mrc::engine {

// The work requests of a QP: cuts them into numbered packets, and completes them in order.
class SendQueue {
 public:
  SendQueue(const QpConfig& qp, NicState& nic);

  PostResult post(const WorkRequest& request);
  bool empty() const { return messages_.empty(); }
  uint32_t size() const { return messages_.size(); }

  // Whether a packet that was never sent may go, as far as the peer's room for immediates allows.
  bool has_new_packet() const {
    if (sending_ == messages_.size()) return false;
    const Message& message = messages_[sending_];
    return !message.request.has_immediate ||
           static_cast<uint16_t>(message.rqmsn - immediates_done_) <= qp_.remote.max_immediates;
  }

  // These fill in the packet and its source. `seq` must belong to a request that is still here.
  void describe_new(Seq seq, Outgoing& out);
  void describe(Seq seq, Outgoing& out) const { describe(find(seq), seq, out); }
  uint32_t nominal_size_of(Seq seq) const;

  Seq end() const { return next_first_; }
  Seq first_of_oldest() const { return messages_.front().first; }
  Seq first_of(uint32_t index) const { return messages_[index].first; }
  Seq last_of_oldest() const { return last_of(messages_.front()); }
  uint32_t completed_messages() const { return completed_messages_; }
  uint64_t completed_bytes() const { return completed_bytes_; }

  void complete_oldest() { finish_oldest(Status::success); }
  // Fails the request that holds `culprit`, or the oldest, and flushes the rest.
  void flush(Status status, std::optional<Seq> culprit);

  void release() { messages_.release(); }
  void prefetch() const { messages_.prefetch(128); }
  size_t heap_bytes() const { return messages_.heap_bytes(); }

 private:
  struct Message {
    WorkRequest request;
    Seq first = 0;
    uint16_t msn = 0;
    uint16_t rqmsn = 0;
  };

  Seq last_of(const Message& message) const {
    return message.first + (message.request.size == 0 ? 0 : (message.request.size - 1) >> mtu_shift_);
  }
  const Message& find(Seq seq) const;
  void describe(const Message& message, Seq seq, Outgoing& out) const;
  void finish_oldest(Status status);

  const QpConfig& qp_;
  NicState& nic_;
  Ring<Message> messages_;
  Seq next_first_ = 0;
  uint64_t completed_bytes_ = 0;
  uint32_t sending_ = 0;  // the first message with a packet that was never sent
  uint32_t completed_messages_ = 0;
  uint16_t immediates_posted_ = 0;
  uint16_t immediates_done_ = 0;
  uint8_t mtu_shift_;
};

}  // namespace mrc::engine
