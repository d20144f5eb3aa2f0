#pragma once

#include <vector>

#include "random_setup.hpp"

namespace mrc::engine::test {

// Throws std::logic_error.
void require(bool holds, const char* otherwise);

// Random writes in one direction of a connection, with everything that is promised of them checked.
class CheckedFlow {
 public:
  CheckedFlow(Network& network, RandomSetup& setup, PeerId from, PeerId to, uint32_t qpn, uint32_t mtu);

  PeerId from() const { return from_; }
  PeerId to() const { return to_; }
  uint32_t qpn() const { return qpn_; }
  bool holds(uint64_t destination, uint32_t size) const;

  // For RC: makes one write fail, by its key, for want of a receive, or by losing its source before `until`.
  void spoil(RandomSetup& setup, Time until);
  bool is_spoilt() const { return cause_ != Status::success; }
  // Where the sender retries for ever, some come late, though before `until`.
  void post_receives(RandomSetup& setup, Time until);

  // Lets that many more writes be posted, as the send queue has room.
  void release(size_t count);
  size_t size() const { return writes_.size(); }
  bool done() const { return completed_ == writes_.size(); }

  void on_sent(const wire::Write& packet) const;
  void on_completion(const Completion& completion);
  bool may_fail(PeerId id, const Completion& failure) const;
  // For RC: each placement must start where the one before it ended.
  void check_order(uint64_t destination, uint32_t size);
  void check_end() const;
  void check_outer_guards() const;

 private:
  void post();
  void withdraw_source(uint32_t draw);
  const RcConfig& rc() const { return network_.nic(from_).find_qp(qpn_)->config().rc; }
  void check_memory_through(size_t index);
  uint8_t* destination(const WorkRequest& write) { return &memory_[offset(write)]; }
  size_t offset(const WorkRequest& write) const;

  Network& network_;
  PeerId from_;
  PeerId to_;
  uint32_t qpn_;
  Region region_;
  std::vector<WorkRequest> writes_;
  std::vector<uint8_t> memory_;
  size_t released_ = 0;
  size_t posted_ = 0;
  size_t completed_ = 0;
  size_t notified_ = 0;  // no immediate before this write is still to come
  size_t verified_ = 0;
  size_t placing_ = 0;  // the write that the next placement belongs to
  uint32_t placed_bytes_ = 0;
  size_t spoilt_ = SIZE_MAX;  // the write that must fail
  Status cause_ = Status::success;
};

}  // namespace mrc::engine::test
