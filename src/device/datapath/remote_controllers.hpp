#pragma once

#include <deque>
#include <optional>

#include "device/datapath/path_policy.hpp"

namespace mrc::device {

// Controllers on any host, which probe this device without a QP. Each gets its answers at the address and
// on the plane that it sent from, and all together get only so many a second.
class RemoteControllers {
 public:
  RemoteControllers(const Link& link, Peers& peers, PathPolicy& policy)
      : link_(link), peers_(peers), policy_(policy) {}

  // See Ingress::AdmitController.
  std::optional<engine::PeerId> admit(Time now, const IpAddress& source, unsigned plane, unsigned slot);

 private:
  const Link& link_;
  Peers& peers_;
  PathPolicy& policy_;
  std::deque<engine::PeerId> known_;  // the oldest first
  Time spent_until_{};
};

}  // namespace mrc::device
