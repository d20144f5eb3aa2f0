#pragma once

#include <string>
#include <vector>

#include "protocol/wire/packet.hpp"
#include "tools/ctl/state_view.hpp"

namespace mrc::ctl {

struct ProbePlan {
  DeviceOptions device;
  IpAddress peer;  // on plane 0
  uint16_t udp_port = wire::kDefaultUdpPort;
  wire::EndpointOp op = wire::EndpointOp::ev_probe;
  // Left empty: every SRv6 path, or else a few EVs on each plane. An update takes one on each port that is
  // up.
  std::vector<std::string> evs;
  engine::PortMask ports_up = 0;
  uint8_t dscp = 0;
  Duration timeout = 1s;
};

struct ProbeResult {
  View view;
  size_t sent = 0;
  size_t answered = 0;
};

// Opens the device for as long as it takes. Throws BadInput, Error or control::Failure.
ProbeResult send_probes(const ProbePlan& plan);

}  // namespace mrc::ctl
