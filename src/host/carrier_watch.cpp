#include "host/carrier_watch.hpp"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <array>
#include <cerrno>

namespace mrc::host {
namespace {

int on_message(const nlmsghdr* message, void* listener) {
  const bool is_link = message->nlmsg_type == RTM_NEWLINK || message->nlmsg_type == RTM_DELLINK;
  if (!is_link || mnl_nlmsg_get_payload_len(message) < sizeof(ifinfomsg)) return MNL_CB_OK;
  const auto* link = static_cast<const ifinfomsg*>(mnl_nlmsg_get_payload(message));
  if (link->ifi_family != AF_UNSPEC) return MNL_CB_OK;  // a bridge's news about its ports
  const bool carrier = message->nlmsg_type == RTM_NEWLINK && (link->ifi_flags & IFF_RUNNING) != 0;
  (*static_cast<CarrierWatch::Listener*>(listener))(link->ifi_index, carrier);
  return MNL_CB_OK;
}

}  // namespace

CarrierWatch::CarrierWatch()
    : socket_(mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK), mnl_socket_close) {
  if (socket_ && mnl_socket_bind(socket_.get(), RTMGRP_LINK, MNL_SOCKET_AUTOPID) != 0) socket_.reset();
  if (socket_) request_all();
}

int CarrierWatch::descriptor() const { return socket_ ? mnl_socket_get_fd(socket_.get()) : -1; }

void CarrierWatch::request_all() {
  alignas(nlmsghdr) std::array<char, 64> buffer{};
  nlmsghdr* request = mnl_nlmsg_put_header(buffer.data());
  request->nlmsg_type = RTM_GETLINK;
  request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
  mnl_nlmsg_put_extra_header(request, sizeof(ifinfomsg));
  mnl_socket_sendto(socket_.get(), request, request->nlmsg_len);
}

void CarrierWatch::poll(Listener listener) {
  alignas(nlmsghdr) std::array<char, 32768> buffer;
  bool missed_some = false;
  while (socket_) {
    const ssize_t size = mnl_socket_recvfrom(socket_.get(), buffer.data(), buffer.size());
    if (size >= 0) {
      mnl_cb_run(buffer.data(), size, 0, 0, on_message, &listener);
    } else if (errno == ENOBUFS || errno == ENOSPC) {
      missed_some = true;
    } else {
      break;
    }
  }
  if (missed_some) request_all();
}

}  // namespace mrc::host
