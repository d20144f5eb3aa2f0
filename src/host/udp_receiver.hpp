#pragma once

#include <vector>

#include "base/random.hpp"
#include "host/peers.hpp"
#include "host/receive_batch.hpp"
#include "host/udp_socket.hpp"
#include "softmrc/device.hpp"
#include "transport/nic.hpp"
#include "wire/icrc.hpp"

namespace mrc::host {

// Reads each plane's socket, checks the packets, hands them to the engine and places their payloads.
// When the sockets fill up it makes the senders slow down, as a congested switch would.
class UdpReceiver {
 public:
  UdpReceiver(const std::vector<LocalPlane>& planes, const DeviceOptions& options, Peers& peers);

  // Readable when there is something to receive.
  int descriptor() const { return epoll_ ? epoll_.get() : planes_.front().socket.get(); }
  uint16_t port(unsigned plane) const { return planes_[plane].socket.port(); }
  // What the kernel has granted the worst-off plane, by its own accounting.
  uint32_t buffer_bytes() const { return buffer_bytes_; }

  // Receives for a bounded time. Returns the number of packets.
  unsigned receive(Time now, transport::Nic& nic);

  void inject_loss(unsigned plane, double share) { planes_[plane].injected_loss = share; }
  void add_statistics(DeviceStatistics& statistics) const;

 private:
  struct Plane {
    wire::IpAddress ip;
    UdpSocket socket;
    bool offload = false;
    unsigned batch_size = ReceiveBatch::kMaxDatagrams;
    double injected_loss = 0;
    uint32_t kernel_overflows = 0;
    uint64_t overflows = 0;
    uint64_t packets = 0;
    uint64_t bytes = 0;
    uint64_t marks = 0;
  };

  transport::PortMask readable_planes() const;
  // Returns whether the socket may hold more.
  bool read(Time now, transport::Nic& nic, unsigned number);
  void on_datagram(Time now, transport::Nic& nic, unsigned number, const ReceiveBatch::Datagram& datagram);
  void deliver(Time now, transport::Nic& nic, const wire::IpAddress& source, const uint8_t* payload);
  void deliver_to_endpoint(Time now, transport::Nic& nic, const wire::IpAddress& source);
  bool is_nearly_full(const Plane& plane) const;

  Peers& peers_;
  std::vector<Plane> planes_;
  FileDescriptor epoll_;  // only for several planes
  ReceiveBatch batch_;
  transport::Incoming in_;
  Random random_{1};
  Time overloaded_until_{};
  uint32_t buffer_bytes_;
  unsigned packets_ = 0;  // in this call
  uint64_t malformed_ = 0;
  uint64_t stray_ = 0;
};

}  // namespace mrc::host
