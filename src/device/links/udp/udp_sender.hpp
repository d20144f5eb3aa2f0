#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "device/links/common/link.hpp"
#include "device/links/udp/send_batch.hpp"
#include "device/links/udp/udp_port.hpp"
#include "protocol/engine/nic.hpp"
#include "softmrc/device.hpp"

namespace mrc::device {

// Takes packets from the engine and sends them. An EV is a source port, so each has its own socket.
class UdpSender {
 public:
  UdpSender(const std::vector<LocalPlane>& planes, const DeviceOptions& options, const Peers& peers,
            Keyring& keyring, DeviceStatistics& statistics);

  const engine::EvProfile::Pointer& profile() const { return profile_; }

  // Opens the sockets that these need, where their ports can be had, and closes those of earlier ones.
  void use_profiles(const std::vector<LocalPlane>& planes,
                    std::span<const engine::EvProfile::Pointer> profiles);
  // -1 if there is none.
  int socket_for(unsigned plane, wire::Entropy entropy) const;

  // Sends for a bounded time. Returns whether it sent anything.
  bool send(Time now, engine::Nic& nic, Link::Order order);
  // When a busy port should be tried again.
  Time deadline() const;

 private:
  struct Plane {
    IpAddress ip;
    UdpPort port;
  };

  // What the packets of one batch have in common.
  struct Key {
    engine::PeerId peer = 0;
    wire::Entropy entropy = 0;
    uint8_t plane = 0;
    bool control = false;
    bool operator==(const Key&) const = default;
  };

  void open_paths(const std::vector<LocalPlane>& planes, const DeviceOptions& options);
  void add(Time now, engine::Outgoing& out);
  void flush(Time now);
  void on_port_used(unsigned plane);

  const Peers& peers_;
  Keyring& keyring_;
  DeviceStatistics& statistics_;
  std::vector<Plane> planes_;
  std::unordered_map<uint32_t, UdpSocket> sockets_;         // by plane and source port
  std::unordered_map<uint32_t, UdpSocket> shared_sockets_;  // for a controller's profiles
  engine::EvProfile::Pointer profile_;
  int data_class_;
  int control_class_;
  engine::PortMask busy_ = 0;
  unsigned sends_ = 0;  // in this call
  Key key_;
  SendBatch batch_;
};

}  // namespace mrc::device
