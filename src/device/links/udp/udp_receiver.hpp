#pragma once

#include <vector>

#include "device/links/common/ingress.hpp"
#include "device/links/udp/receive_batch.hpp"
#include "device/links/udp/udp_socket.hpp"
#include "protocol/engine/nic.hpp"
#include "protocol/wire/icrc.hpp"
#include "softmrc/device.hpp"

namespace mrc::device {

// Reads each plane's socket and checks the packets in it.
class UdpReceiver {
 public:
  UdpReceiver(const std::vector<LocalPlane>& planes, const DeviceOptions& options, Ingress& ingress,
              DeviceStatistics& statistics);

  // Readable when there is something to receive.
  int descriptor() const { return epoll_ ? epoll_.get() : planes_.front().socket.get(); }
  uint16_t port(unsigned plane) const { return planes_[plane].socket.port(); }
  // What the kernel has granted the worst-off plane, by its own accounting.
  uint32_t buffer_bytes() const { return buffer_bytes_; }

  // Receives for a bounded time. Returns the number of packets.
  unsigned receive(Time now, engine::Nic& nic);

 private:
  struct Plane {
    IpAddress ip;
    UdpSocket socket;
    unsigned batch_size = ReceiveBatch::kMaxDatagrams;
    uint32_t kernel_overflows = 0;
  };

  engine::PortMask readable_planes() const;
  // Returns whether the socket may hold more.
  bool read(Time now, engine::Nic& nic, unsigned number);
  void on_datagram(Time now, engine::Nic& nic, unsigned number, const ReceiveBatch::Datagram& datagram);
  bool is_nearly_full(const Plane& plane) const;

  Ingress& ingress_;
  DeviceStatistics& statistics_;
  std::vector<Plane> planes_;
  FileDescriptor epoll_;  // only for several planes
  ReceiveBatch batch_;
  engine::Incoming in_;
  uint32_t buffer_bytes_;
  unsigned packets_ = 0;  // in this call
};

}  // namespace mrc::device
