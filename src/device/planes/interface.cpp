#include "device/planes/interface.hpp"

#include <net/if.h>
#include <sys/ioctl.h>

#include <optional>

#include "device/control/failure.hpp"
#include "protocol/wire/ip_header.hpp"
#include "protocol/wire/packet.hpp"
#include "protocol/wire/routing_header.hpp"

namespace mrc::device {
namespace {

std::optional<ifreq> ask_interface(const FileDescriptor& socket, const LocalPlane& plane,
                                   unsigned long question) {
  ifreq request{};
  request.ifr_ifindex = static_cast<int>(plane.interface_index);
  if (ioctl(socket.get(), SIOCGIFNAME, &request) != 0) return std::nullopt;
  return ioctl(socket.get(), question, &request) == 0 ? std::optional(request) : std::nullopt;
}

}  // namespace

Interfaces::Interfaces() : socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  if (!socket_) throw control::Failure(errno, "no descriptor is left for a socket");
}

bool Interfaces::has_carrier(const LocalPlane& plane) const {
  if (plane.interface_index == 0) return true;
  const std::optional<ifreq> answer = ask_interface(socket_, plane, SIOCGIFFLAGS);
  return answer && (answer->ifr_flags & IFF_RUNNING) != 0;
}

uint32_t mtu_needed(const LocalPlane& plane, Overhead overhead, uint32_t payload) {
  const uint32_t envelope =
      overhead.whole_frames ? wire::kIpv6Size + wire::kSegmentListOffset + wire::kSegmentSize : 0;
  return envelope + wire::ip_header_size(plane.ip.version) + wire::kMaxWriteOverhead +
         (overhead.encrypted ? wire::kEncryptionOverhead : 0) + payload;
}

uint32_t Interfaces::largest_payload(const LocalPlane& plane, Overhead overhead) const {
  const std::optional<ifreq> answer = ask_interface(socket_, plane, SIOCGIFMTU);
  const uint32_t mtu = answer ? static_cast<uint32_t>(answer->ifr_mtu) : UINT32_MAX;
  uint32_t payload = kLargestPayload;
  while (payload > kSmallestPayload && mtu_needed(plane, overhead, payload) > mtu) payload /= 2;
  return payload;
}

}  // namespace mrc::device
