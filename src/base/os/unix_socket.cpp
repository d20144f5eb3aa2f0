#include "base/os/unix_socket.hpp"

#include <fmt/core.h>
#include <sys/un.h>

#include <cstddef>

namespace mrc {
namespace {

class UnixAddress {
 public:
  explicit UnixAddress(std::string_view name) : length_(name.size()) {
    if (name.empty() || name.size() >= sizeof address_.sun_path) {
      throw BadInput(fmt::format("the path of a socket must have 1 to {} bytes: {}",
                                 sizeof address_.sun_path - 1, name));
    }
    name.copy(address_.sun_path, name.size());
    if (is_abstract(name)) address_.sun_path[0] = '\0';
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  // Every byte within it, even a zero, is part of an abstract name.
  socklen_t size() const { return static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length_); }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
  size_t length_;
};

}  // namespace

FileDescriptor open_unix_socket(int type_and_flags) {
  FileDescriptor made(socket(AF_UNIX, type_and_flags | SOCK_CLOEXEC, 0));
  if (!made) throw system_failure("opening a Unix socket");
  return made;
}

int bind_unix(int socket, std::string_view name) {
  const UnixAddress address(name);
  return bind(socket, address.get(), address.size()) == 0 ? 0 : errno;
}

// With a timeout it is never restarted, not even after SIGSTOP and SIGCONT.
int connect_unix(int socket, std::string_view name) {
  const UnixAddress address(name);
  while (connect(socket, address.get(), address.size()) != 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

std::optional<Channel> call_unix(int type, std::string_view name, std::chrono::seconds timeout,
                                 const std::string& what) {
  FileDescriptor socket = open_unix_socket(type);
  const timeval span{.tv_sec = timeout.count()};
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &span, sizeof span);
  const int code = connect_unix(socket.get(), name);
  if (code == ENOENT || code == ECONNREFUSED) return std::nullopt;
  if (code != 0) throw system_failure(what, code);
  return Channel(std::move(socket));
}

ucred peer_of(int socket) {
  ucred peer{.uid = static_cast<uid_t>(-1), .gid = static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

}  // namespace mrc
