#include "fabric/model/linux/linux_switch.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "fabric/plan/linux_batch.hpp"
#include "softmrc/error.hpp"

namespace mrc::fabric::test {
namespace {

using Action = TableEntry::Action;

constexpr size_t kNextHeaderAt = 20;

void require(bool holds, std::string_view what) {
  if (!holds) throw Error(fmt::format("cannot {}: {}", what, std::strerror(errno)));
}

void write_file(const char* path, const std::string& text) {
  require(static_cast<bool>(std::ofstream{path} << text << std::flush), fmt::format("write {}", path));
}

void run_ip(const std::string& commands) {
  write_file("/batch", commands);
  const pid_t child = fork();
  require(child >= 0, "fork");
  if (child == 0) _exit(execl("/ip", "ip", "-batch", "/batch", nullptr));
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) throw Error("ip refused a switch's table");
}

std::string port_commands(uint32_t port) {
  return fmt::format(
      "link add port{0} type veth peer name tap{0} mtu 9000\n"
      "link set port{0} addrgenmode none\n"
      "link set tap{0} addrgenmode none up\n",
      port);
}

}  // namespace

LinuxSwitch::LinuxSwitch(const SwitchTable& table, bool with_adjacencies) {
  require(unshare(CLONE_NEWNET) == 0, "make a network namespace");
  write_file("/proc/sys/net/ipv6/conf/all/forwarding", "1");
  std::string commands = "link set lo up\n";
  for (uint32_t port = 0; port < table.neighbours.size(); ++port) commands += port_commands(port);
  SwitchTable usable = table;
  std::erase_if(usable.entries, [&](const TableEntry& entry) {
    return !with_adjacencies && entry.action == Action::shift_and_forward;
  });
  // Twice, since loading a file again must do no harm.
  const std::string exported = plan::format_linux_batch(usable, "a switch", 9000);
  run_ip(commands + exported + exported);
  for (uint32_t port = 0; port < table.neighbours.size(); ++port)
    taps_.push_back(static_cast<int>(if_nametoindex(fmt::format("tap{}", port).c_str())));
  socket_ = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, htons(ETH_P_IPV6));
  require(socket_ >= 0, "open a packet socket");
}

LinuxSwitch::~LinuxSwitch() { close(socket_); }

std::optional<LinuxSwitch::Output> LinuxSwitch::forward(uint32_t port, const Bytes& frame,
                                                        std::chrono::milliseconds timeout) const {
  sockaddr_ll link{.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_IPV6), .sll_ifindex = taps_.at(port)};
  auto* address = reinterpret_cast<sockaddr*>(&link);
  socklen_t size = sizeof link;
  require(sendto(socket_, frame.data(), frame.size(), 0, address, size) > 0, "send a frame");

  for (pollfd wait{socket_, POLLIN}; poll(&wait, 1, static_cast<int>(timeout.count())) > 0;) {
    Bytes bytes(9000);
    const ssize_t received = recvfrom(socket_, bytes.data(), bytes.size(), 0, address, &size);
    require(received > 0, "receive a frame");
    const auto tap = std::find(taps_.begin(), taps_.end(), link.sll_ifindex);
    const uint8_t protocol = bytes[kNextHeaderAt];
    if (tap == taps_.end() || protocol == IPPROTO_ICMPV6 || protocol == IPPROTO_HOPOPTS) continue;
    bytes.resize(received);
    return Output{static_cast<uint32_t>(tap - taps_.begin()), bytes};
  }
  return std::nullopt;
}

}  // namespace mrc::fabric::test
