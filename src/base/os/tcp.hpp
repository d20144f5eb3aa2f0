#pragma once

// Non-blocking TCP with a deadline on every wait. Errors give the cause; the caller adds the peer.

#include <poll.h>

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/file_descriptor.hpp"
#include "base/os/private_descriptor.hpp"
#include "base/os/socket_address.hpp"

namespace mrc {

using Deadline = std::chrono::steady_clock::time_point;

// Saturates, so that milliseconds::max() means never.
Deadline deadline_after(std::chrono::milliseconds timeout);

// False if the deadline came first.
bool poll_until(std::span<pollfd> descriptors, Deadline deadline);

class TcpStream {
 public:
  // Takes the first of `addresses` to answer, and calls again on those that refuse.
  static TcpStream connect(const std::vector<SocketAddress>& addresses, Deadline deadline);

  // Nothing if the caller has already gone.
  static std::optional<TcpStream> accept(const FileDescriptor& listener);

  void write(std::string_view bytes, Deadline deadline);
  std::string read(size_t size, Deadline deadline);

  // The next `size` bytes if they have all arrived. Those that have are kept for the next call.
  std::optional<std::string> try_read(size_t size);

  void close_on_fork();

  int descriptor() const { return socket_ ? socket_.get() : private_socket_.get(); }
  const SocketAddress& local() const { return local_; }
  const SocketAddress& peer() const { return peer_; }

 private:
  TcpStream(FileDescriptor socket, const SocketAddress& peer);
  void await(short events, Deadline deadline) const;

  FileDescriptor socket_;
  PrivateDescriptor private_socket_;  // takes its place after close_on_fork()
  SocketAddress local_;
  SocketAddress peer_;
  std::string partial_;
};

// An invalid descriptor, and the cause in `error`, if it cannot.
FileDescriptor tcp_listen(const SocketAddress& address, int& error);

}  // namespace mrc
