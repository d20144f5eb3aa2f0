#pragma once

#include <memory>
#include <vector>

#include "host/frames/frame_port.hpp"
#include "host/frames/node_routes.hpp"

namespace mrc::host {

// A NIC's open ports and its routes: what a device needs in order to send whole frames.
struct Attachment {
  NodeRoutes routes;
  std::vector<std::unique_ptr<FramePort>> ports;
  // Several devices can share a NIC. Each gets the frames for its own UDP port.
  uint16_t udp_port = 0;
};

// Opens the ports that `routes` names. UDP port 0 takes 4971 where it is free and any other where
// it is not. Throws Error, or BadInput.
std::shared_ptr<Attachment> attach(NodeRoutes routes, uint16_t udp_port);

}  // namespace mrc::host
