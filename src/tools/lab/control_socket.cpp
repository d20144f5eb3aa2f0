#include "tools/lab/control_socket.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/os/namespaces.hpp"
#include "base/os/unix_socket.hpp"

namespace mrc::lab {
namespace {

constexpr size_t kLongestName = 32;

std::string socket_name(std::string_view lab) { return fmt::format("@softmrc/lab/{}/{}", geteuid(), lab); }

bool is_lab_name(std::string_view lab) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) || c == '.' || c == '-' || c == '_'; };
  return !lab.empty() && lab.size() <= kLongestName && std::ranges::all_of(lab, allowed);
}

}  // namespace

std::optional<Channel> call_lab(std::string_view lab) {
  check_lab_name(lab);
  std::optional<Channel> channel =
      call_unix(SOCK_STREAM, socket_name(lab), kCallerTimeout, fmt::format("calling lab '{}'", lab));
  if (channel && !peer_is_this_user(channel->descriptor()))
    throw Error(fmt::format("another user holds the socket of lab '{}'; choose another --name", lab));
  return channel;
}

FileDescriptor bind_control_socket(std::string_view lab) {
  check_lab_name(lab);
  FileDescriptor socket = open_unix_socket(SOCK_STREAM | SOCK_NONBLOCK);
  const int code = bind_unix(socket.get(), socket_name(lab));
  if (code == 0) return socket;
  if (code != EADDRINUSE) throw system_failure("binding the control socket", code);
  throw Error(
      fmt::format("lab '{}' is already running; end it with 'mrc lab down', or choose another --name", lab));
}

std::vector<std::string> running_labs() {
  const std::string sockets = read_file("/proc/net/unix");
  const std::string prefix = " " + socket_name("");
  std::vector<std::string> labs;
  for (size_t at = sockets.find(prefix); at != std::string::npos; at = sockets.find(prefix, at)) {
    at += prefix.size();
    std::string lab = sockets.substr(at, sockets.find('\n', at) - at);
    if (is_lab_name(lab)) labs.push_back(std::move(lab));
  }
  // Accepted connections are listed under the same name.
  std::ranges::sort(labs);
  labs.erase(std::unique(labs.begin(), labs.end()), labs.end());
  return labs;
}

void check_lab_name(std::string_view lab) {
  if (is_lab_name(lab)) return;
  throw BadInput(
      fmt::format("a lab's name is 1 to {} letters, digits, dots, dashes and underscores", kLongestName));
}

}  // namespace mrc::lab
