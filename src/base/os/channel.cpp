#include "base/os/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "base/core/check.hpp"

namespace mrc {
namespace {

constexpr size_t kMostDescriptors = 253;  // that Linux lets a message carry
constexpr size_t kReadSize = 16384;

// A control message that carries descriptors.
struct Rights {
  decltype(cmsghdr::cmsg_len) length = 0;
  int level = SOL_SOCKET;
  int type = SCM_RIGHTS;
  std::array<int, kMostDescriptors> descriptors{};
};
static_assert(offsetof(Rights, descriptors) == CMSG_LEN(0) &&
              offsetof(Rights, type) == offsetof(cmsghdr, cmsg_type));

}  // namespace

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw system_failure("making a socket pair");
  return {Channel(FileDescriptor(ends[0])), Channel(FileDescriptor(ends[1]))};
}

bool Channel::send_line(std::string_view line, Deadline deadline, std::span<const int> descriptors) {
  unsent_.append(line) += '\n';
  return flush(deadline, descriptors);
}

bool Channel::flush(Deadline deadline, std::span<const int> descriptors) {
  MRC_CHECK(descriptors.size() <= kMostDescriptors);
  Rights rights{CMSG_LEN(descriptors.size_bytes())};
  std::ranges::copy(descriptors, rights.descriptors.begin());
  msghdr header{.msg_iovlen = 1, .msg_control = &rights};
  if (!descriptors.empty()) header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  while (!unsent_.empty()) {
    iovec part{unsent_.data(), unsent_.size()};
    header.msg_iov = &part;
    if (const ssize_t sent = sendmsg(descriptor(), &header, MSG_DONTWAIT | MSG_NOSIGNAL); sent >= 0) {
      unsent_.erase(0, sent);
      header.msg_controllen = 0;
    } else if (!can_retry(errno, POLLOUT, deadline)) {
      return false;
    }
  }
  return true;
}

std::optional<std::string> Channel::receive_line(Deadline deadline,
                                                 std::vector<FileDescriptor>* descriptors) {
  read_ahead_ = false;
  size_t end = received_.find('\n');
  while (end == std::string::npos && received_.size() <= longest_line_) {
    const size_t searched = received_.size();
    if (!fill(kReadSize, deadline, descriptors)) return std::nullopt;
    end = received_.find('\n', searched);
  }
  if (end > longest_line_) {
    error_ = EMSGSIZE;
    return std::nullopt;
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  read_ahead_ = !received_.empty();
  return line;
}

// Never reads past the block, so the socket is readable whenever there is more.
std::optional<std::string> Channel::receive(size_t size, Deadline deadline) {
  while (received_.size() < size) {
    if (!fill(size - received_.size(), deadline, nullptr)) return std::nullopt;
  }
  std::string block = received_.substr(0, size);
  received_.erase(0, size);
  return block;
}

void Channel::write(std::string_view bytes, Deadline deadline) {
  unsent_ += bytes;
  if (!flush(deadline)) throw failure();
}

std::string Channel::read(size_t size, Deadline deadline) {
  if (std::optional<std::string> block = receive(size, deadline)) return std::move(*block);
  throw failure();
}

Error Channel::failure() const {
  if (!ended()) return Error{"it did not answer in time"};
  if (error_ == EPIPE || error_ == ECONNRESET) return Error{"it closed the connection"};
  if (error_ == EMFILE) return Error{"too many open files (raise `ulimit -n`)"};
  return system_failure("the connection broke", error_);
}

void Channel::close_on_fork() {
  if (!socket_) return;
  private_socket_ = PrivateDescriptor(fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0));
  if (!private_socket_) throw system_failure("copying a socket");
  socket_ = {};
}

// Returns whether any bytes came.
bool Channel::fill(size_t most, Deadline deadline, std::vector<FileDescriptor>* descriptors) {
  std::array<char, kReadSize> bytes;
  iovec part{bytes.data(), std::min(most, bytes.size())};
  Rights rights;
  msghdr header{.msg_iov = &part, .msg_iovlen = 1, .msg_control = &rights};
  if (descriptors != nullptr) header.msg_controllen = sizeof rights;
  ssize_t size = 0;
  while ((size = recvmsg(descriptor(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)) <= 0) {
    if (!can_retry(size == 0 ? EPIPE : errno, POLLIN, deadline)) return false;
  }
  if (descriptors != nullptr) {
    for (size_t at = 0; rights.type == SCM_RIGHTS && CMSG_LEN(at * sizeof(int)) < rights.length; ++at)
      descriptors->emplace_back(rights.descriptors[at]);
    if ((header.msg_flags & MSG_CTRUNC) != 0) return can_retry(EMFILE, POLLIN, deadline);
  }
  received_.append(bytes.data(), size);
  return true;
}

// Waits for the socket if `code` only says that it is not ready. Any other ends the connection.
bool Channel::can_retry(int code, short events, Deadline deadline) {
  if (code != EAGAIN && code != EINTR) {
    error_ = code;
    return false;
  }
  pollfd watched{.fd = descriptor(), .events = events};
  return deadline != kNoWait && poll_until({&watched, 1}, deadline);
}

}  // namespace mrc
