#include "device/datapath/remote_controllers.hpp"

#include <algorithm>

#include "device/datapath/endpoint_calls.hpp"
#include "device/planes/peer_addresses.hpp"

namespace mrc::device {
namespace {

constexpr size_t kMaxControllers = 256;
constexpr Duration kCostOfAnAnswer = 100us;
constexpr Duration kCostOfANewController = 1ms;  // its paths have to be worked out
constexpr Duration kAnswerCredit = 2 * static_cast<int>(kMaxEndpointRequests) * kCostOfAnAnswer;

}  // namespace

std::optional<engine::PeerId> RemoteControllers::admit(Time now, const IpAddress& source, unsigned plane,
                                                       unsigned slot) {
  if (spent_until_ > now + kAnswerCredit) return std::nullopt;
  spent_until_ = std::max(spent_until_, now) + kCostOfAnAnswer;
  const SocketAddress address = link_.planes()[plane].address_of(source, udp_port_of_slot(slot));
  for (const engine::PeerId id : known_) {
    const Peer& controller = peers_[id];
    if (controller.allowed_planes == engine::port_bit(plane) && controller.ips[plane] == source &&
        controller.addresses[plane].port() == address.port())
      return id;
  }

  spent_until_ += kCostOfANewController;
  const engine::PeerId id = peers_.acquire(0, std::vector(link_.planes().size(), address));
  Peer& controller = peers_[id];
  controller.role = Peer::Role::controller;
  controller.allowed_planes = engine::port_bit(plane);
  controller.ips.front() = first_address_of(link_.planes(), plane, source);  // routes and drains go by it
  try {
    policy_.introduce(id);
  } catch (const Error&) {
    peers_.release(id);
    return std::nullopt;
  }
  known_.push_back(id);
  if (known_.size() > kMaxControllers) {
    peers_.release(known_.front());
    known_.pop_front();
  }
  return id;
}

}  // namespace mrc::device
