#pragma once

#include <vector>

#include "random_setup.hpp"

namespace mrc::transport::test {

// Throws std::logic_error.
void require(bool holds, const char* otherwise);

// Random writes in one direction of a connection, with everything that is promised of them checked.
class CheckedFlow {
 public:
  CheckedFlow(Network& network, RandomSetup& setup, PeerId from, PeerId to, uint32_t qpn, uint32_t mtu);

  PeerId from() const { return from_; }
  PeerId to() const { return to_; }
  uint32_t qpn() const { return qpn_; }
  const Region& region() const { return region_; }

  // Lets that many more writes be posted, as the send queue has room.
  void release(size_t count);
  size_t size() const { return writes_.size(); }
  bool done() const { return completed_ == writes_.size(); }

  void on_sent(const wire::Write& packet) const;
  void on_completion(const Completion& completion);
  void check_end() const;
  void check_outer_guards() const;

 private:
  void post();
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
};

}  // namespace mrc::transport::test
