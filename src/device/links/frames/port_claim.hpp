#pragma once

#include <cstdint>

#include "base/os/file_descriptor.hpp"

namespace mrc::device {

// A UDP port whose frames a device takes from packet sockets. The kernel sees them too. While this
// lives, it gives the port to nobody else and drops the frames without answering in ICMP.
class PortClaim {
 public:
  // Port 0 takes 4971 where it is free and any other where it is not. Throws Error, or BadInput if
  // the port is taken.
  explicit PortClaim(uint16_t udp_port);

  uint16_t udp_port() const { return udp_port_; }

  // Lets a packet socket receive only IPv6 frames for the port: bare, in an SRv6 envelope, or in one
  // with a routing header.
  void filter(int packet_socket) const;

 private:
  FileDescriptor envelopes_;
  FileDescriptor datagrams_;
  uint16_t udp_port_ = 0;
};

// Throws Error, which says how to get the privilege if that is what is lacking.
FileDescriptor open_raw_socket(int family, int protocol);

}  // namespace mrc::device
