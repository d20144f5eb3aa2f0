#pragma once

#include <vector>

#include "host/intake.hpp"
#include "host/receive_batch.hpp"
#include "host/udp_socket.hpp"
#include "softmrc/device.hpp"
#include "transport/nic.hpp"
#include "wire/icrc.hpp"

namespace mrc::host {

// Reads each plane's socket and checks the packets in it.
class UdpReceiver {
 public:
  UdpReceiver(const std::vector<LocalPlane>& planes, const DeviceOptions& options, Intake& intake,
              DeviceStatistics& statistics);

  // Readable when there is something to receive.
  int descriptor() const { return epoll_ ? epoll_.get() : planes_.front().socket.get(); }
  uint16_t port(unsigned plane) const { return planes_[plane].socket.port(); }
  // What the kernel has granted the worst-off plane, by its own accounting.
  uint32_t buffer_bytes() const { return buffer_bytes_; }

  // Receives for a bounded time. Returns the number of packets.
  unsigned receive(Time now, transport::Nic& nic);

 private:
  struct Plane {
    wire::IpAddress ip;
    UdpSocket socket;
    unsigned batch_size = ReceiveBatch::kMaxDatagrams;
    uint32_t kernel_overflows = 0;
  };

  transport::PortMask readable_planes() const;
  // Returns whether the socket may hold more.
  bool read(Time now, transport::Nic& nic, unsigned number);
  void on_datagram(Time now, transport::Nic& nic, unsigned number, const ReceiveBatch::Datagram& datagram);
  bool is_nearly_full(const Plane& plane) const;

  Intake& intake_;
  DeviceStatistics& statistics_;
  std::vector<Plane> planes_;
  FileDescriptor epoll_;  // only for several planes
  ReceiveBatch batch_;
  transport::Incoming in_;
  uint32_t buffer_bytes_;
  unsigned packets_ = 0;  // in this call
};

}  // namespace mrc::host
