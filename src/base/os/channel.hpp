#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/deadline.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/os/private_descriptor.hpp"

namespace mrc {

// A connected socket that carries messages: lines, or blocks of a size that the reader knows. It waits only
// when given a deadline, and raises no SIGPIPE.
class Channel {
 public:
  static constexpr size_t kLongestLine = size_t{256} << 20;

  // A line of more than `longest_line` bytes ends the connection.
  explicit Channel(FileDescriptor socket = {}, size_t longest_line = kLongestLine)
      : socket_(std::move(socket)), longest_line_(longest_line) {}
  explicit Channel(PrivateDescriptor socket) : private_socket_(std::move(socket)) {}

  // For a parent and its child.
  static std::pair<Channel, Channel> make_pair();

  // These return whether everything has gone. What has not waits for flush().
  bool send_line(std::string_view line, Deadline deadline = kNoWait, std::span<const int> descriptors = {});
  bool flush(Deadline deadline = kNoWait, std::span<const int> descriptors = {});

  // Nothing until a whole message has come. Descriptors are refused unless there is a place for them.
  std::optional<std::string> receive_line(Deadline deadline = kNoWait,
                                          std::vector<FileDescriptor>* descriptors = nullptr);
  std::optional<std::string> receive(size_t size, Deadline deadline = kNoWait);

  // Blocks, for those who cannot go on without them. These throw failure().
  void write(std::string_view bytes, Deadline deadline);
  std::string read(size_t size, Deadline deadline);

  bool ended() const { return error_ != 0; }
  // Why a message did not come or go. The caller adds who the peer is.
  Error failure() const;
  size_t unsent_bytes() const { return unsent_.size(); }
  size_t unread_bytes() const { return received_.size(); }
  // The next line may be here already, which the socket would not show.
  bool has_read_ahead() const { return read_ahead_; }

  int descriptor() const { return socket_ ? socket_.get() : private_socket_.get(); }
  void close_on_fork();

 private:
  bool fill(size_t most, Deadline deadline, std::vector<FileDescriptor>* descriptors);
  bool can_retry(int code, short events, Deadline deadline);

  FileDescriptor socket_;
  PrivateDescriptor private_socket_;  // takes its place after close_on_fork()
  size_t longest_line_ = kLongestLine;
  std::string unsent_;
  std::string received_;
  bool read_ahead_ = false;
  int error_ = 0;
};

}  // namespace mrc
