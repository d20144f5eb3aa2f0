#pragma once

#include "device/links/common/link.hpp"
#include "device/links/udp/udp_receiver.hpp"
#include "device/links/udp/udp_sender.hpp"

namespace mrc::device {

// MRC over the kernel's UDP sockets, on any IP network and without privilege.
class UdpLink final : public Link {
 public:
  UdpLink(const DeviceOptions& options, const Peers& peers, Keyring& keyring, Ingress& ingress,
          DeviceStatistics& statistics);

  const std::vector<LocalPlane>& planes() const override { return planes_; }
  uint16_t udp_port(unsigned plane) const override { return receiver_.port(plane); }
  Room room() const override;
  // The kernel discards a datagram that is shorter than its length field, as trims and their NACKs are.
  bool carries_trims() const override { return false; }
  void configure(engine::NicConfig& config) const override;
  engine::PathConfig paths_to(const Peer& peer) override;
  uint32_t udp_size_limit(const Peer& peer, unsigned plane) const override;

  void use_profiles(std::span<const engine::EvProfile::Pointer> profiles) override {
    sender_.use_profiles(planes_, profiles);
  }
  bool can_send(const engine::EvProfile& profile, unsigned ev) const override {
    return sender_.socket_for(profile.plane(ev), profile.entropy(ev)) >= 0;
  }

  unsigned receive(Time now, engine::Nic& nic) override { return receiver_.receive(now, nic); }
  bool send(Time now, engine::Nic& nic, Order order) override { return sender_.send(now, nic, order); }
  Time deadline() const override { return sender_.deadline(); }
  std::optional<int> prepare_to_sleep() override { return receiver_.descriptor(); }

 private:
  std::vector<LocalPlane> planes_;
  UdpReceiver receiver_;
  UdpSender sender_;
};

}  // namespace mrc::device
