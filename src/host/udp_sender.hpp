#pragma once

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
            DeviceStatistics& statistics);

  const transport::EvProfile::Pointer& profile() const { return profile_; }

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
    uint16_t ev = 0;
    bool control = false;
    bool operator==(const Key&) const = default;
  };

  void open_paths(const std::vector<LocalPlane>& planes, const DeviceOptions& options);
  void add(Time now, const transport::Outgoing& out);
  void flush(Time now);
  void on_port_used(unsigned plane);

  const Peers& peers_;
  DeviceStatistics& statistics_;
  std::vector<Plane> planes_;
  std::vector<UdpSocket> sockets_;
  std::vector<uint16_t> socket_of_ev_;
  transport::EvProfile::Pointer profile_;
  int data_class_;
  int control_class_;
  transport::PortMask busy_ = 0;
  unsigned sends_ = 0;  // in this call
  Key key_;
  SendBatch batch_;
};

}  // namespace mrc::host
