#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "host/link.hpp"
#include "host/send_batch.hpp"
#include "host/udp_port.hpp"
#include "softmrc/device.hpp"
#include "transport/nic.hpp"

namespace mrc::host {

// Takes packets from the engine and sends them. An EV is a source port, so each has its own socket.
class UdpSender {
 public:
  UdpSender(const std::vector<LocalPlane>& planes, const DeviceOptions& options, const Peers& peers,
            Keyring& keyring, DeviceStatistics& statistics);

  const transport::EvProfile::Pointer& profile() const { return profile_; }

  // Opens the sockets that these need, where their ports can be had, and closes those of earlier ones.
  void use_profiles(const std::vector<LocalPlane>& planes,
                    std::span<const transport::EvProfile::Pointer> profiles);
  // -1 if there is none.
  int socket_for(unsigned plane, wire::Entropy entropy) const;

  // Sends for a bounded time. Returns whether it sent anything.
  bool send(Time now, transport::Nic& nic, Link::Order order);
  // When a busy port should be tried again.
  Time deadline() const;

 private:
  struct Plane {
    wire::IpAddress ip;
    UdpPort port;
  };

  // What the packets of one batch have in common.
  struct Key {
    transport::PeerId peer = 0;
    wire::Entropy entropy = 0;
    uint8_t plane = 0;
    bool control = false;
    bool operator==(const Key&) const = default;
  };

  void open_paths(const std::vector<LocalPlane>& planes, const DeviceOptions& options);
  void add(Time now, transport::Outgoing& out);
  void flush(Time now);
  void on_port_used(unsigned plane);

  const Peers& peers_;
  Keyring& keyring_;
  DeviceStatistics& statistics_;
  std::vector<Plane> planes_;
  std::unordered_map<uint32_t, UdpSocket> sockets_;         // by plane and source port
  std::unordered_map<uint32_t, UdpSocket> shared_sockets_;  // for a controller's profiles
  transport::EvProfile::Pointer profile_;
  int data_class_;
  int control_class_;
  transport::PortMask busy_ = 0;
  unsigned sends_ = 0;  // in this call
  Key key_;
  SendBatch batch_;
};

}  // namespace mrc::host
