#pragma once

#include <array>

#include "base/random.hpp"
#include "host/peers.hpp"
#include "softmrc/statistics.hpp"
#include "transport/nic.hpp"

namespace mrc::host {

// The part of receiving that all links share: checks who sent a packet, hands it to the engine and
// places its payload. When the link falls behind it slows the senders down, as a congested switch would.
class Intake {
 public:
  Intake(Peers& peers, DeviceStatistics& statistics) : peers_(peers), statistics_(statistics) {}

  void inject_loss(unsigned plane, double share) { injected_loss_[plane] = share; }
  bool loses_next(unsigned plane) {
    return injected_loss_[plane] > 0 && random_.chance(injected_loss_[plane]);
  }

  // Sets `in.peer`.
  void deliver(Time now, transport::Nic& nic, transport::Incoming& in, const wire::IpAddress& source,
               const uint8_t* payload);

  void on_overload(Time now) { overloaded_until_ = now + kPenaltyTime; }
  void end_batch(Time now, transport::Nic& nic) const {
    nic.set_back_pressure(now < overloaded_until_ ? kPenalty : 0);
  }

 private:
  // Takes a quarter off the senders' windows in each round trip.
  static constexpr uint8_t kPenalty = 32;
  static constexpr Duration kPenaltyTime = 500us;

  void deliver_to_endpoint(Time now, transport::Nic& nic, transport::Incoming& in,
                           const wire::IpAddress& source);

  Peers& peers_;
  DeviceStatistics& statistics_;
  std::array<double, transport::kMaxPlanes> injected_loss_{};
  Random random_{1};
  Time overloaded_until_{};
};

}  // namespace mrc::host
