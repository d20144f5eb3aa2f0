#include "device/links/frames/port_claim.hpp"

#include <fmt/core.h>
#include <linux/filter.h>
#include <linux/if_ether.h>

#include <array>
#include <span>

#include "device/planes/local_plane.hpp"
#include "protocol/wire/packet.hpp"

namespace mrc::device {
namespace {

void attach_program(int socket, std::span<sock_filter> code) {
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  if (setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) != 0)
    throw system_failure("attaching a socket filter");
}

void discard_everything(const FileDescriptor& socket) {
  std::array<sock_filter, 1> code{{BPF_STMT(BPF_RET | BPF_K, 0)}};
  attach_program(socket.get(), code);
}

bool bind_to(const FileDescriptor& socket, uint16_t port) {
  const SocketAddress any(IpAddress{}, port);
  return bind(socket.get(), any.get(), any.size()) == 0;
}

}  // namespace

FileDescriptor open_raw_socket(int family, int protocol) {
  FileDescriptor raw(socket(family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol));
  if (raw) return raw;
  if (errno != EPERM && errno != EACCES) throw system_failure("opening a raw socket");
  throw Error(
      "sending whole frames needs CAP_NET_RAW: run under `mrc lab exec`, as root, or after "
      "`setcap cap_net_raw+ep` on the program");
}

// A listener for IPv6 in IPv6, even a deaf one, keeps the kernel from reporting an unknown protocol.
PortClaim::PortClaim(uint16_t udp_port)
    : envelopes_(open_raw_socket(AF_INET6, IPPROTO_IPV6)),
      datagrams_(socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  if (!datagrams_) throw system_failure("opening a UDP socket");
  discard_everything(envelopes_);
  discard_everything(datagrams_);
  const int on = 1;
  setsockopt(datagrams_.get(), IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
  if (!(udp_port == 0 && bind_to(datagrams_, wire::kDefaultUdpPort)) && !bind_to(datagrams_, udp_port)) {
    const int code = errno;
    const Error error = system_failure(fmt::format("binding UDP port {}", udp_port), code);
    if (code == EADDRINUSE) throw PortTaken(error.what());
    throw BadInput(error.what());
  }
  udp_port_ = SocketAddress::local_of(datagrams_.get()).port();
}

void PortClaim::filter(int packet_socket) const {
  constexpr uint32_t kFirstIp = ETH_HLEN;
  constexpr uint32_t kIpSize = 40;
  constexpr uint32_t kNextHeader = 6;
  constexpr uint32_t kSecondHeader = kFirstIp + kIpSize;
  // A holds a next-header value, and X the offset of the header that it names.
  std::array<sock_filter, 21> code{{
      BPF_STMT(BPF_LDX | BPF_IMM, kSecondHeader),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kFirstIp + kNextHeader),
      // Step over a routing header.
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_ROUTING, 0, 5),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kSecondHeader + 1),
      BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 3),
      BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, kSecondHeader + 8),
      BPF_STMT(BPF_MISC | BPF_TAX, 0),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kSecondHeader),
      // Step over an inner IPv6 header.
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_IPV6, 0, 6),
      BPF_STMT(BPF_LD | BPF_B | BPF_IND, kNextHeader),
      BPF_STMT(BPF_ST, 0),
      BPF_STMT(BPF_MISC | BPF_TXA, 0),
      BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, kIpSize),
      BPF_STMT(BPF_MISC | BPF_TAX, 0),
      BPF_STMT(BPF_LD | BPF_MEM, 0),
      // UDP, to our port.
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_UDP, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, 0),
      BPF_STMT(BPF_LD | BPF_H | BPF_IND, 2),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, udp_port_, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, 0),
      BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
  }};
  attach_program(packet_socket, code);
}

}  // namespace mrc::device
