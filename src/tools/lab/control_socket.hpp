#pragma once

// How commands reach a running lab: an abstract Unix socket, which vanishes with its process.
// Such a socket has no permissions, so each end checks who the other is.

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/file_descriptor.hpp"

namespace mrc::lab {

// A connection that carries lines of text.
class ControlChannel {
 public:
  explicit ControlChannel(FileDescriptor socket) : socket_(std::move(socket)) {}

  // Both ends of a connection, for a parent and its child.
  static std::pair<ControlChannel, ControlChannel> make_pair();
  // To this user's lab of that name, if it runs. Throws Error if another user holds its socket.
  static std::optional<ControlChannel> connect(std::string_view lab);

  // Returns false if the other end has gone.
  bool send(std::string_view line) const;
  // Waits for a line; there is none once the other end has gone, or has been silent for too long.
  std::optional<std::string> receive();
  // The same without waiting; ended() tells the two kinds of nothing apart.
  std::optional<std::string> try_receive();
  bool ended() const { return ended_; }
  // The other end sees the connection end, while this one can still wait for it to close.
  void hang_up() const;
  void close() { socket_ = {}; }

  int descriptor() const { return socket_.get(); }
  pid_t peer_process() const;

 private:
  std::optional<std::string> next_line(int flags);

  FileDescriptor socket_;
  std::string pending_;
  bool ended_ = false;
};

// Claims the name, in the current network namespace. Throws Error if it is taken.
FileDescriptor bind_control_socket(std::string_view lab);
// Callers take the process that does this for the lab.
void listen_for_control(const FileDescriptor& socket);
// The next caller, if there is one and it is this user.
std::optional<ControlChannel> accept_owner(const FileDescriptor& socket);

// This user's labs, sorted.
std::vector<std::string> running_labs();

// Throws BadInput unless it is 1 to 32 letters, digits, dots, dashes and underscores.
void check_lab_name(std::string_view lab);

}  // namespace mrc::lab
