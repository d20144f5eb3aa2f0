#pragma once

#include <memory>
#include <vector>

#include "device/links/frames/frame_port.hpp"
#include "fabric/routes/node_routes.hpp"

namespace mrc {

// A NIC's open ports and its routes: what a device needs in order to send whole frames.
struct Attachment {
  fabric::NodeRoutes routes;
  std::vector<std::unique_ptr<device::FramePort>> ports;
  // Several devices can share a NIC. Each gets the frames for its own UDP port.
  uint16_t udp_port = 0;
};

}  // namespace mrc

namespace mrc::device {

// Opens the ports that `routes` names. UDP port 0 takes 4971 where it is free and any other where
// it is not. Throws Error, or BadInput.
std::shared_ptr<Attachment> attach(fabric::NodeRoutes routes, uint16_t udp_port);

}  // namespace mrc::device
