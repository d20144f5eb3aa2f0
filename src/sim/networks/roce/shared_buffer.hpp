#pragma once

#include <algorithm>
#include <cstdint>

#include "sim/networks/roce/parameters.hpp"

namespace mrc::sim::roce {

// A switch's memory for waiting data, under a dynamic threshold: no port may hold more than a share of what
// is still free. With PFC a packet is charged to the port that it came in by, and without to the one it
// leaves by.
class SharedBuffer {
 public:
  struct Account {
    uint64_t shared = 0;
    uint64_t headroom = 0;  // beyond the threshold; each port has its own
  };

  explicit SharedBuffer(const SwitchParameters& parameters)
      : free_(static_cast<int64_t>(parameters.buffer)), share_(parameters.share) {}

  // False if the packet must be dropped.
  bool admit(Account& account, uint32_t size, uint64_t headroom) {
    if (account.shared + size <= threshold()) {
      account.shared += size;
      free_ -= size;
      return true;
    }
    if (account.headroom + size > headroom) return false;
    account.headroom += size;
    return true;
  }

  void release(Account& account, uint32_t size) {
    const uint64_t from_headroom = std::min<uint64_t>(account.headroom, size);
    account.headroom -= from_headroom;
    account.shared -= size - from_headroom;
    free_ += static_cast<int64_t>(size - from_headroom);
  }

  // The headroom must be whole again, since the next pause may need all of it.
  bool may_resume(const Account& account) const {
    return account.headroom == 0 && account.shared + kResumeOffset <= threshold();
  }

 private:
  static constexpr uint64_t kGuaranteed = 4200;  // a frame, however full the switch is
  static constexpr uint64_t kResumeOffset = 3072;

  uint64_t threshold() const {
    return kGuaranteed + static_cast<int64_t>(share_ * static_cast<double>(std::max<int64_t>(free_, 0)));
  }

  int64_t free_;
  double share_;
};

}  // namespace mrc::sim::roce
