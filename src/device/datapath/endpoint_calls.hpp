#pragma once

// EV probes and port status updates to any device, with no QP.

#include <span>
#include <vector>

#include "base/os/socket_address.hpp"
#include "device/control/ev.hpp"

namespace mrc::device {

class Progress;

struct EndpointRequest {
  std::vector<SocketAddress> peer;  // by plane, as PeerAddresses gives them
  engine::EvFormat format = engine::EvFormat::ecmp;
  control::Ev ev;                 // used even if it is denied
  engine::PortMask ports_up = 0;  // for a port status update; bit N is plane N
};

struct EndpointResponse {
  size_t request = 0;  // its index
  uint8_t plane = 0;   // that the request left by
  Duration rtt{};
  bool without_service_time = false;
};

constexpr size_t kMaxEndpointRequests = 4096;
// A request's vendor byte is 1 more than the process slot that wants the answer.
constexpr unsigned kSlotsThatCanProbe = 255;

// Sends each request once, and returns the answers in order of arrival, once all are in or `timeout` has
// passed. The device must be on such a slot's UDP port. Call it without the lock, from any thread.
// Throws control::Failure, having sent nothing: EINVAL, E2BIG, or EHOSTUNREACH with no route.
std::vector<EndpointResponse> call_endpoints(Progress& progress, wire::EndpointOp op, uint8_t dscp,
                                             std::span<const EndpointRequest> requests, Duration timeout);

}  // namespace mrc::device
