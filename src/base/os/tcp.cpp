#include "base/os/tcp.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "base/core/time.hpp"
#include "base/os/host_port.hpp"

namespace mrc {
namespace {

using Clock = Deadline::clock;
using std::chrono::milliseconds;

constexpr auto kHeadStart = 250ms;  // of each address over the next, as in RFC 8305
constexpr auto kRedialDelay = 50ms;
constexpr int kBacklog = 128;

FileDescriptor tcp_socket(const SocketAddress& address) {
  return FileDescriptor(socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

void set_option(const FileDescriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

[[noreturn]] void throw_broken(int code) {
  if (code == EPIPE || code == ECONNRESET) throw Error("it closed the connection");
  throw system_failure("the connection broke", code);
}

// The calls on one of a host's addresses.
struct Attempt {
  void start() {
    due = Deadline::max();
    socket = tcp_socket(address);
    if (!socket || (::connect(socket.get(), address.get(), address.size()) != 0 && errno != EINPROGRESS)) {
      fail(errno);
    }
  }

  // Call when the socket is writable.
  bool succeeded() {
    int code = 0;
    socklen_t size = sizeof code;
    getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &size);
    // Redialling a free ephemeral port of this host sooner or later connects the socket to itself.
    if (code == 0 && SocketAddress::local_of(socket.get()).text() == address.text()) code = ECONNREFUSED;
    if (code != 0) fail(code);
    return code == 0;
  }

  void fail(int code) {
    socket = {};
    error = code;
    if (code == ECONNREFUSED) due = Clock::now() + kRedialDelay;
  }

  bool is_hopeless() const { return !socket && due == Deadline::max(); }

  SocketAddress address;
  Deadline due;
  FileDescriptor socket;
  int error = 0;
};

// Starts those that are due, and those whose head start is pointless because all before them failed.
void start_attempts(std::vector<Attempt>& attempts) {
  bool all_failed = true;
  for (Attempt& attempt : attempts) {
    const bool untried = !attempt.socket && attempt.error == 0;
    if (attempt.due <= Clock::now() || (untried && all_failed)) attempt.start();
    all_failed = all_failed && attempt.error != 0;
  }
}

Error failure_of(const std::vector<Attempt>& attempts) {
  if (std::ranges::find(attempts, ECONNREFUSED, &Attempt::error) != attempts.end()) {
    return Error{"nothing is listening there (is the other end running, with --listen on that address?)"};
  }
  if (!std::ranges::all_of(attempts, &Attempt::is_hopeless)) {
    return Error{"no answer (is the host up, and the TCP port open in its firewall?)"};
  }
  return Error{std::generic_category().message(attempts.back().error)};
}

}  // namespace

Deadline deadline_after(milliseconds timeout) {
  const Deadline now = Clock::now();
  return timeout < std::chrono::floor<milliseconds>(Deadline::max() - now) ? now + timeout : Deadline::max();
}

bool poll_until(std::span<pollfd> descriptors, Deadline deadline) {
  for (;;) {
    const int64_t left = std::chrono::ceil<milliseconds>(deadline - Clock::now()).count();
    const int ready =
        poll(descriptors.data(), descriptors.size(), static_cast<int>(std::clamp<int64_t>(left, 0, INT_MAX)));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) throw system_failure("waiting on a socket");
    if (Clock::now() >= deadline) return false;
  }
}

TcpStream::TcpStream(FileDescriptor socket, const SocketAddress& peer)
    : socket_(std::move(socket)),
      local_(unmapped(SocketAddress::local_of(socket_.get()))),
      peer_(unmapped(peer)) {
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
}

void TcpStream::close_on_fork() {
  if (!socket_) return;
  PrivateDescriptor copy(fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) throw system_failure("copying a socket");
  private_socket_ = std::move(copy);
  socket_ = {};
}

TcpStream TcpStream::connect(const std::vector<SocketAddress>& addresses, Deadline deadline) {
  std::vector<Attempt> attempts;
  attempts.reserve(addresses.size());
  for (const SocketAddress& address : addresses) {
    attempts.push_back({address, Clock::now() + kHeadStart * static_cast<int>(attempts.size())});
  }
  std::vector<pollfd> watched(attempts.size());
  do {
    start_attempts(attempts);
    if (std::ranges::all_of(attempts, &Attempt::is_hopeless)) break;
    std::ranges::transform(attempts, watched.begin(), [](const Attempt& attempt) {
      return pollfd{.fd = attempt.socket.get(), .events = POLLOUT};
    });
    poll_until(watched, std::min(deadline, std::ranges::min_element(attempts, {}, &Attempt::due)->due));
    for (size_t index = 0; index < attempts.size(); ++index) {
      Attempt& attempt = attempts[index];
      if (watched[index].revents != 0 && attempt.succeeded()) {
        return {std::move(attempt.socket), attempt.address};
      }
    }
  } while (Clock::now() < deadline);
  throw failure_of(attempts);
}

std::optional<TcpStream> TcpStream::accept(const FileDescriptor& listener) {
  SocketAddress peer;
  socklen_t size = sizeof(sockaddr_in6);
  FileDescriptor socket(accept4(listener.get(), peer.get(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket) return TcpStream(std::move(socket), peer);
  if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
    throw system_failure("accepting a call");
  }
  return std::nullopt;
}

void TcpStream::write(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const ssize_t sent = send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno == EAGAIN || errno == EINTR) {
      await(POLLOUT, deadline);
    } else {
      throw_broken(errno);
    }
  }
}

std::string TcpStream::read(size_t size, Deadline deadline) {
  for (;;) {
    if (std::optional<std::string> bytes = try_read(size)) return std::move(*bytes);
    await(POLLIN, deadline);
  }
}

std::optional<std::string> TcpStream::try_read(size_t size) {
  while (partial_.size() < size) {
    const size_t had = partial_.size();
    partial_.resize(size);
    const ssize_t received = recv(descriptor(), &partial_[had], size - had, 0);
    const int code = received == 0 ? EPIPE : errno;
    partial_.resize(had + std::max<ssize_t>(received, 0));
    if (received > 0) continue;
    if (code == EAGAIN || code == EINTR) return std::nullopt;
    throw_broken(code);
  }
  return std::exchange(partial_, {});
}

void TcpStream::await(short events, Deadline deadline) const {
  pollfd watched{.fd = descriptor(), .events = events};
  if (!poll_until({&watched, 1}, deadline)) throw Error("it did not answer in time");
}

FileDescriptor tcp_listen(const SocketAddress& address, int& error) {
  FileDescriptor socket = tcp_socket(address);
  if (socket) {
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address.is_ipv6()) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(socket.get(), address.get(), address.size()) == 0 && listen(socket.get(), kBacklog) == 0) {
      return socket;
    }
  }
  error = errno;
  return {};
}

}  // namespace mrc
