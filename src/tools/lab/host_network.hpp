#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/os/file_descriptor.hpp"
#include "base/os/netlink.hpp"
#include "fabric/model/topology.hpp"

namespace mrc::lab {

// A network namespace for each NIC, with a veth to each plane. The host's ends are p0, p1, ..., with
// their addresses and routes. The switches' ends are in the caller's namespace, which must be a new one.
class HostNetworks {
 public:
  // Throws Error.
  HostNetworks(const fabric::Topology& topology, uint32_t mtu);

  const FileDescriptor& network(uint32_t nic) const { return hosts_[nic].network; }
  static std::string switch_end(uint32_t nic, uint32_t plane);

  // Returns when the host has noticed, which can take milliseconds. Throws Error.
  void set_carrier(uint32_t nic, uint32_t plane, bool up);

 private:
  struct Host {
    FileDescriptor network;
    Netlink netlink;
  };

  void add_management_network();
  Netlink configure_host(uint32_t nic, const FileDescriptor& network) const;

  fabric::Topology topology_;
  Netlink netlink_;
  std::vector<Host> hosts_;
};

// Lines for /etc/hosts: nic7 stands for all of that NIC's addresses, and nic7.p2 for one.
std::string hosts_table(const fabric::Topology& topology);

}  // namespace mrc::lab
