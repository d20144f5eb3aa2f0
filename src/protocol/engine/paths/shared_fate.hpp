#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "protocol/engine/config.hpp"

namespace mrc::engine {

// What all the QPs of a NIC have learnt about the network, so that a failure is paid for once.
//
// An element is a plane, a plane towards one peer, or the start of an SRv6 route, which names a
// link or a switch. Two losses that share an element, part right after it, and have no delivery
// across it between them mark it as failed. One delivery clears it. This is a cache: forgetting is safe.
class SharedFate {
 public:
  // Changes whenever a part is marked as failed.
  uint32_t epoch() const { return epoch_; }

  void on_loss(const QpConfig& qp, unsigned ev);
  void on_plane_lost(PeerId peer, unsigned plane);
  void on_plane_reported_down(PeerId peer, unsigned plane);
  void on_delivery(const QpConfig& qp, unsigned ev) {
    if (entries_ != 0) clear_path(qp, ev);
  }

  bool plane_has_failed(PeerId peer, unsigned plane) const;
  bool route_has_failed(const QpConfig& qp, unsigned ev) const;

 private:
  struct Entry {
    uint64_t element = 0;
    uint32_t next_hop = 0;
    bool failed = false;
  };
  using Table = std::array<Entry, 128>;

  Entry& entry(uint64_t element) const { return (*table_)[element % table_->size()]; }
  void suspect(uint64_t element, uint32_t next_hop, bool certain);
  void clear(uint64_t element);
  void clear_path(const QpConfig& qp, unsigned ev);
  bool has_failed(uint64_t element) const;

  std::unique_ptr<Table> table_;
  uint32_t entries_ = 0;
  uint32_t epoch_ = 0;
};

}  // namespace mrc::engine
