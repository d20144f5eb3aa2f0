#pragma once

#include <cstdint>
#include <optional>

#include "base/os/file_descriptor.hpp"
#include "device/planes/local_plane.hpp"

namespace mrc::device {

// A UDP socket bound to a plane's address. It never blocks.
class UdpSocket {
 public:
  // Port 0 picks a free one. Throws Error, or BadInput if the port is taken or forbidden.
  // Other processes of this user may have a `shared` port too.
  UdpSocket(const LocalPlane& plane, uint16_t port, bool shared = false);

  int get() const { return fd_.get(); }
  uint16_t port() const { return port_; }

  // These return whether the kernel took the option. The second picks the socket's IP version.
  bool set(int level, int option, int value) const;
  bool set_ip(int ipv4_option, int ipv6_option, int value) const;
  std::optional<int> get(int level, int option) const;

  void pin_to(const LocalPlane& plane) const;

 private:
  FileDescriptor fd_;
  uint16_t port_ = 0;
  bool ipv6_;
};

// The largest IP packet that the kernel would now send to `peer` whole, or nothing without a route.
std::optional<uint32_t> route_mtu(const LocalPlane& plane, const SocketAddress& peer);

}  // namespace mrc::device
