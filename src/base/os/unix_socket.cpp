#include "base/os/unix_socket.hpp"

#include <fmt/core.h>
#include <sys/un.h>

#include <cstddef>
#include <thread>

#include "base/core/time.hpp"

namespace mrc {
namespace {

constexpr Duration kPauseWithoutDescriptors = 50ms;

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

FileDescriptor accept_unix(const FileDescriptor& listener, int flags) {
  FileDescriptor caller(accept4(listener.get(), nullptr, nullptr, flags | SOCK_CLOEXEC));
  if (!caller && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM))
    std::this_thread::sleep_for(kPauseWithoutDescriptors);
  return caller;
}

void set_socket_timeout(const FileDescriptor& socket, std::chrono::seconds timeout) {
  const timeval span{.tv_sec = timeout.count()};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &span, sizeof span);
}

ucred peer_of(int socket) {
  ucred peer{.uid = static_cast<uid_t>(-1), .gid = static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

}  // namespace mrc
