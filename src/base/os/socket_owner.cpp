#include "base/os/socket_owner.hpp"

#include <libmnl/libmnl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/os/file_descriptor.hpp"

namespace mrc {

uid_t socket_owner(const SocketAddress& from, const SocketAddress& to) {
  alignas(nlmsghdr) std::array<char, 4096> buffer{};
  nlmsghdr* const message = mnl_nlmsg_put_header(buffer.data());
  message->nlmsg_type = SOCK_DIAG_BY_FAMILY;
  message->nlmsg_flags = NLM_F_REQUEST;
  auto& request =
      *static_cast<inet_diag_req_v2*>(mnl_nlmsg_put_extra_header(message, sizeof(inet_diag_req_v2)));
  request = {.sdiag_family = static_cast<uint8_t>(from.family()),
             .sdiag_protocol = IPPROTO_TCP,
             .id = {.idiag_sport = htons(from.port()),
                    .idiag_dport = htons(to.port()),
                    .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  std::memcpy(request.id.idiag_src, from.ip().bytes.data(), sizeof request.id.idiag_src);
  std::memcpy(request.id.idiag_dst, to.ip().bytes.data(), sizeof request.id.idiag_dst);

  inet_diag_msg found{};
  const auto keep = [](const nlmsghdr* answer, void* into) {
    std::memcpy(into, mnl_nlmsg_get_payload(answer), sizeof(inet_diag_msg));
    return MNL_CB_STOP;
  };
  const std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket(
      mnl_socket_open2(NETLINK_SOCK_DIAG, SOCK_CLOEXEC), mnl_socket_close);
  ssize_t size = socket ? mnl_socket_sendto(socket.get(), message, message->nlmsg_len) : -1;
  if (size > 0) size = mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size());
  if (size < 0 || (mnl_cb_run(buffer.data(), size, 0, 0, keep, &found) < 0 && errno != ENOENT))
    throw system_failure("set MRC_TOKEN at both ends, since the kernel will not say which user it is");
  // A socket that has been closed has no owner, and in its absence the kernel offers a listening one.
  if (found.idiag_inode == 0 || found.id.idiag_dport != htons(to.port()))
    throw Error("it closed the connection");
  return found.idiag_uid;
}

}  // namespace mrc
