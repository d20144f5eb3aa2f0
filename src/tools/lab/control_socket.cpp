#include "tools/lab/control_socket.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/os/namespaces.hpp"
#include "base/os/unix_socket.hpp"

namespace mrc::lab {
namespace {

constexpr size_t kLongestName = 32;
constexpr size_t kLongestLine = 16 << 20;
constexpr std::chrono::seconds kCallerTimeout{30};
constexpr std::chrono::seconds kLabTimeout{1};

std::string socket_name(std::string_view lab) { return fmt::format("@softmrc/lab/{}/{}", geteuid(), lab); }

bool is_lab_name(std::string_view lab) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) || c == '.' || c == '-' || c == '_'; };
  return !lab.empty() && lab.size() <= kLongestName && std::ranges::all_of(lab, allowed);
}

}  // namespace

std::pair<ControlChannel, ControlChannel> ControlChannel::make_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw system_failure("making a socket pair");
  }
  return {ControlChannel(FileDescriptor(ends[0])), ControlChannel(FileDescriptor(ends[1]))};
}

std::optional<ControlChannel> ControlChannel::connect(std::string_view lab) {
  check_lab_name(lab);
  FileDescriptor socket = open_unix_socket(SOCK_STREAM);
  set_socket_timeout(socket, kCallerTimeout);
  const int code = connect_unix(socket.get(), socket_name(lab));
  if (code == ECONNREFUSED) return std::nullopt;
  if (code != 0) throw system_failure(fmt::format("calling lab '{}'", lab), code);
  if (!peer_is_this_user(socket.get())) {
    throw Error(fmt::format("another user holds the socket of lab '{}'; choose another --name", lab));
  }
  return ControlChannel(std::move(socket));
}

bool ControlChannel::send(std::string_view line) const {
  const std::string whole = std::string(line) + '\n';
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t size = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (size < 0 && errno != EINTR) return false;
    rest.remove_prefix(std::max<ssize_t>(size, 0));
  }
  return true;
}

std::optional<std::string> ControlChannel::receive() { return next_line(0); }

std::optional<std::string> ControlChannel::try_receive() { return next_line(MSG_DONTWAIT); }

std::optional<std::string> ControlChannel::next_line(int flags) {
  size_t end = pending_.find('\n');
  while (end == std::string::npos) {
    std::array<char, 16384> block;
    const ssize_t size = recv(socket_.get(), block.data(), block.size(), flags);
    if (size < 0 && errno == EINTR) continue;
    if (size < 0 && errno == EAGAIN) return std::nullopt;
    ended_ = size <= 0 || pending_.size() > kLongestLine;
    if (ended_) return std::nullopt;
    pending_.append(block.data(), size);
    end = pending_.find('\n', pending_.size() - size);
  }
  std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return line;
}

void ControlChannel::hang_up() const { shutdown(socket_.get(), SHUT_WR); }

pid_t ControlChannel::peer_process() const { return peer_of(descriptor()).pid; }

FileDescriptor bind_control_socket(std::string_view lab) {
  check_lab_name(lab);
  FileDescriptor socket = open_unix_socket(SOCK_STREAM | SOCK_NONBLOCK);
  const int code = bind_unix(socket.get(), socket_name(lab));
  if (code == 0) return socket;
  if (code != EADDRINUSE) throw system_failure("binding the control socket", code);
  throw Error(
      fmt::format("lab '{}' is already running; end it with 'mrc lab down', or choose another --name", lab));
}

void listen_for_control(const FileDescriptor& socket) {
  if (listen(socket.get(), SOMAXCONN) != 0) throw system_failure("listening on the control socket");
}

std::optional<ControlChannel> accept_owner(const FileDescriptor& socket) {
  FileDescriptor caller = accept_unix(socket);
  if (!caller || !peer_is_this_user(caller.get())) return std::nullopt;
  set_socket_timeout(caller, kLabTimeout);
  return ControlChannel(std::move(caller));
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
