#pragma once

#include <infiniband/verbs.h>

#include <vector>

#include "device/datapath/profile_lease.hpp"
#include "device/planes/interface.hpp"
#include "device/planes/local_plane.hpp"

namespace mrc::verbs {

IpAddress address_of(const ibv_gid& gid);

// What can be said about the device without opening it. It has a port for each plane, counted from 1,
// and one GID: its address on plane 0.
class SOFTMRC_API Ports {
 public:
  // Those that the environment names, or else loopback. Throws BadInput.
  Ports();

  const DeviceOptions& options() const { return options_; }
  const std::vector<device::LocalPlane>& planes() const { return planes_; }
  const device::DeviceDescription& description() const { return description_; }
  // Throws Refusal if there is no such port.
  unsigned plane_of(uint32_t port) const;

  bool encrypts() const { return encrypts_; }
  ibv_gid gid() const;
  __be64 guid() const;
  // The largest payload that every plane carries.
  ibv_mtu mtu() const;
  // It has carrier, and the controller has not closed it.
  bool is_up(unsigned plane) const;

 private:
  // Nothing if the plane has no interface, as on a memory link, or no longer has it.
  device::Interfaces interfaces_;
  DeviceOptions options_;
  std::vector<device::LocalPlane> planes_;
  device::DeviceDescription description_;
  bool encrypts_;
};

}  // namespace mrc::verbs
