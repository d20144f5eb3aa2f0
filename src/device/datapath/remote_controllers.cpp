#include "host/guests.hpp"

#include <algorithm>

#include "host/endpoint_calls.hpp"
#include "host/peer_addresses.hpp"

namespace mrc::host {
namespace {

constexpr size_t kMaxGuests = 256;
constexpr Duration kCostOfAnAnswer = 100us;
constexpr Duration kCostOfANewGuest = 1ms;  // its paths have to be worked out
constexpr Duration kGuestCredit = 2 * static_cast<int>(kMaxEndpointRequests) * kCostOfAnAnswer;

}  // namespace

std::optional<transport::PeerId> Guests::admit(Time now, const wire::IpAddress& source, unsigned plane,
                                               unsigned slot) {
  if (spent_until_ > now + kGuestCredit) return std::nullopt;
  spent_until_ = std::max(spent_until_, now) + kCostOfAnAnswer;
  const SocketAddress address = link_.planes()[plane].address_of(source, udp_port_of_slot(slot));
  for (const transport::PeerId id : known_) {
    const Peer& guest = peers_[id];
    if (guest.allowed_planes == transport::port_bit(plane) && guest.ips[plane] == source &&
        guest.addresses[plane].port() == address.port())
      return id;
  }

  spent_until_ += kCostOfANewGuest;
  const transport::PeerId id = peers_.acquire(0, std::vector(link_.planes().size(), address));
  Peer& guest = peers_[id];
  guest.role = Peer::Role::guest;
  guest.allowed_planes = transport::port_bit(plane);
  guest.ips.front() = first_address_of(link_.planes(), plane, source);  // routes and drains go by it
  try {
    policy_.introduce(id);
  } catch (const Error&) {
    peers_.release(id);
    return std::nullopt;
  }
  known_.push_back(id);
  if (known_.size() > kMaxGuests) {
    peers_.release(known_.front());
    known_.pop_front();
  }
  return id;
}

}  // namespace mrc::host
