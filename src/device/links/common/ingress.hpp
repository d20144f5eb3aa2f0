#pragma once

#include <array>
#include <functional>

#include "base/random.hpp"
#include "host/encryption/key_agreement.hpp"
#include "host/encryption/keyring.hpp"
#include "host/peers.hpp"
#include "host/placer.hpp"
#include "softmrc/statistics.hpp"
#include "transport/nic.hpp"

namespace mrc::host {

// The part of receiving that all links share: checks who sent a packet, hands it to the engine and
// places its payload. When the link falls behind it slows the senders down, as a congested switch would.
class Intake {
 public:
  Intake(Peers& peers, Keyring& keyring, DeviceStatistics& statistics)
      : peers_(peers), keyring_(keyring), statistics_(statistics) {}

  void inject_loss(unsigned plane, double share) { injected_loss_[plane] = share; }
  // A port that the controller has closed is deaf, or its answers would bring the peers' data back to it.
  void close_ports(transport::PortMask ports) { closed_ = ports; }
  bool loses_next(unsigned plane) {
    return (closed_ & transport::port_bit(plane)) != 0 ||
           (injected_loss_[plane] > 0 && random_.chance(injected_loss_[plane]));
  }

  // Gives the peer through which to answer a controller's request, or nothing to leave it unanswered.
  using Doorman = std::function<std::optional<transport::PeerId>(Time now, const wire::IpAddress& source,
                                                                 unsigned plane, unsigned slot)>;
  void set_doorman(Doorman doorman) { doorman_ = std::move(doorman); }

  void set_key_agreement(KeyAgreement& agreement) { key_agreement_ = &agreement; }

  // `bytes` run from the BTH to the end, unless the packet was trimmed. Sets `in.peer`.
  void deliver(Time now, transport::Nic& nic, transport::Incoming& in, const wire::IpAddress& source,
               std::span<const uint8_t> bytes);

  void on_overload(Time now) { overloaded_until_ = now + kPenaltyTime; }
  void end_batch(Time now, transport::Nic& nic) const {
    nic.set_back_pressure(now < overloaded_until_ ? kPenalty : 0);
  }

 private:
  // Takes a quarter off the senders' windows in each round trip.
  static constexpr uint8_t kPenalty = 32;
  static constexpr Duration kPenaltyTime = 500us;

  // The payload in the clear, or nothing for a packet that the QP must not see.
  std::optional<const uint8_t*> authenticate(Time now, const transport::Qp& qp, transport::Incoming& in,
                                             std::span<const uint8_t> bytes);
  void deliver_to_endpoint(Time now, transport::Nic& nic, transport::Incoming& in,
                           const wire::IpAddress& source, std::span<const uint8_t> bytes);
  // Returns false if the source is not the peer's.
  bool deliver_from_peer(Time now, transport::Nic& nic, const transport::Incoming& in,
                         const wire::IpAddress& source);
  void deliver_from_controller(Time now, transport::Nic& nic, transport::Incoming& in,
                               const wire::IpAddress& source, const wire::EndpointRequest& request);

  Peers& peers_;
  Keyring& keyring_;
  KeyAgreement* key_agreement_ = nullptr;
  DeviceStatistics& statistics_;
  std::array<double, transport::kMaxPlanes> injected_loss_{};
  transport::PortMask closed_ = 0;
  Doorman doorman_;
  Placer placer_;
  Random random_{1};
  Time overloaded_until_{};
};

}  // namespace mrc::host
