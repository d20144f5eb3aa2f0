#include "device/links/frames/fabric_socket.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/core/check.hpp"
#include "base/os/private_descriptor.hpp"
#include "base/os/thread.hpp"
#include "base/os/unix_socket.hpp"
#include "base/text/printable.hpp"
#include "softmrc/device.hpp"

namespace mrc::device {
namespace {

// Changes with the messages and with CableLayout.
constexpr uint32_t kVersion = 0x4d524301;
constexpr size_t kDescriptorsPerCable = 3;
constexpr std::chrono::seconds kTimeout{10};

// A request's text is the NIC, and a refusal's the reason. A loan has an MTU and descriptors.
struct Message {
  uint32_t version = kVersion;
  uint32_t mtu = 0;
  std::array<char, 248> characters{};

  static Message saying(std::string_view text) {
    Message message;
    text.copy(message.characters.data(), message.characters.size());
    return message;
  }
  std::string text() const {
    return printable({characters.data(), strnlen(characters.data(), characters.size())});
  }
};

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxPlanes* kDescriptorsPerCable * sizeof(int))> bytes{};
};

bool send_message(int connection, Message message, std::span<const int> descriptors = {}) {
  iovec part{&message, sizeof message};
  msghdr header{.msg_iov = &part, .msg_iovlen = 1};
  Control control;
  if (!descriptors.empty()) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  return sendmsg(connection, &header, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof message;
}

std::vector<FileDescriptor> descriptors_in(msghdr& header) {
  std::vector<FileDescriptor> descriptors;
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights == nullptr || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS) return {};
  for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(rights) + at, sizeof descriptor);
    descriptors.emplace_back(descriptor);
  }
  return descriptors;
}

std::vector<MemoryCable> receive_cables(int connection, const std::string& place) {
  Message message;
  iovec part{&message, sizeof message};
  Control control;
  msghdr header{.msg_iov = &part,
                .msg_iovlen = 1,
                .msg_control = control.bytes.data(),
                .msg_controllen = control.bytes.size()};
  ssize_t size = 0;
  do {
    size = recvmsg(connection, &header, MSG_CMSG_CLOEXEC);
  } while (size < 0 && errno == EINTR);
  if (size <= 0) throw Error(place + ": it does not answer");
  std::vector<FileDescriptor> descriptors = descriptors_in(header);
  if (size != sizeof message || message.version != kVersion)
    throw Error(place + ": it is no fabric, or one of another version");
  if ((header.msg_flags & MSG_CTRUNC) != 0) throw Error(place + ": too many open files (raise `ulimit -n`)");
  if (descriptors.empty()) throw Error(place + ": " + message.text());

  std::vector<MemoryCable> cables;
  for (size_t at = 0; at + kDescriptorsPerCable <= descriptors.size(); at += kDescriptorsPerCable) {
    cables.push_back({.memory = std::move(descriptors[at]),
                      .doorbells = {std::move(descriptors[at + 1]), std::move(descriptors[at + 2])},
                      .mtu = message.mtu});
  }
  return cables;
}

// Holds the connection open. A fabric that crashes cannot take the carriers away, so this does it
// in its place, from a thread that leaves the datapath free of system calls.
class Lease {
 public:
  Lease(const FileDescriptor& connection, std::span<const MemoryCable> cables)
      : connection_(fcntl(connection.get(), F_DUPFD_CLOEXEC, 0)) {
    if (!connection_) throw system_failure("copying a socket");
    for (const MemoryCable& cable : cables)
      stand_ins_.push_back(std::make_unique<MemoryPort>(cable, MemoryCable::switch_end));
    thread_ = start_without_signals([this] {
      for (pollfd watched{connection_.get(), POLLRDHUP}; poll(&watched, 1, -1) != 1;) {
      }
      stand_ins_.clear();
    });
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    shutdown(connection_.get(), SHUT_RDWR);
    thread_.join();
  }

 private:
  PrivateDescriptor connection_;  // or a forked child would keep the NIC
  std::vector<std::unique_ptr<MemoryPort>> stand_ins_;
  std::thread thread_;
};

}  // namespace

std::vector<std::unique_ptr<FramePort>> borrow_nic(const std::string& socket_path, const std::string& nic) {
  const std::string place = fmt::format("attaching {} to the fabric at {}", nic, socket_path);
  const FileDescriptor connection = open_unix_socket(SOCK_SEQPACKET);
  set_socket_timeout(connection, kTimeout);
  const int code = connect_unix(connection.get(), socket_path);
  if (code == ENOENT || code == ECONNREFUSED) throw Error(place + ": it is not running");
  if (code != 0) throw system_failure(place, code);
  if (!may_trust(socket_path, connection.get())) throw Error(place + ": it is another user's");
  if (!send_message(connection.get(), Message::saying(nic))) throw system_failure(place);

  const std::vector<MemoryCable> cables = receive_cables(connection.get(), place);
  const auto lease = std::make_shared<const Lease>(connection, cables);
  std::vector<std::unique_ptr<FramePort>> ports;
  ports.reserve(cables.size());
  for (const MemoryCable& cable : cables)
    ports.push_back(std::make_unique<MemoryPort>(cable, MemoryCable::nic_end, lease));
  return ports;
}

FileDescriptor listen_for_borrowers(const std::string& socket_path) {
  FileDescriptor listener = open_unix_socket(SOCK_SEQPACKET | SOCK_NONBLOCK);
  // The socket's mode becomes the file's.
  int code = fchmod(listener.get(), S_IRUSR | S_IWUSR) == 0 ? bind_unix(listener.get(), socket_path) : errno;
  if (code == 0 && listen(listener.get(), SOMAXCONN) != 0) code = errno;
  if (code != 0) throw system_failure("listening at " + socket_path, code);
  return listener;
}

bool may_trust(const std::string& socket_path, int connection) {
  return !is_abstract(socket_path) || peer_is_this_user(connection);
}

std::optional<std::string> read_nic_request(int connection) {
  Message message;
  if (recv(connection, &message, sizeof message, MSG_DONTWAIT) == sizeof message &&
      message.version == kVersion)
    return message.text();
  refuse_borrower(connection, "the request is of another version");
  return std::nullopt;
}

bool lend_cables(int connection, std::span<const MemoryCable> cables) {
  MRC_CHECK(!cables.empty() && cables.size() <= kMaxPlanes);
  std::vector<int> descriptors;
  for (const MemoryCable& cable : cables)
    descriptors.insert(descriptors.end(),
                       {cable.memory.get(), cable.doorbells[0].get(), cable.doorbells[1].get()});
  return send_message(connection, {.mtu = cables.front().mtu}, descriptors);
}

void refuse_borrower(int connection, std::string_view reason) {
  send_message(connection, Message::saying(reason));
}

}  // namespace mrc::device
