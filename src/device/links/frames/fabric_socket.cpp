#include "device/links/frames/fabric_socket.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/core/check.hpp"
#include "base/os/thread.hpp"
#include "base/os/unix_socket.hpp"
#include "base/text/message.hpp"
#include "base/text/printable.hpp"
#include "softmrc/device.hpp"

namespace mrc::device {
namespace {

// Changes with the messages and with CableLayout.
constexpr uint32_t kVersion = 2;
constexpr size_t kDescriptorsPerCable = 3;
constexpr std::chrono::seconds kTimeout{10};

// A request's text is the NIC, and a refusal's the reason. A loan has an MTU and descriptors.
struct LoanMessage {
  uint32_t version = kVersion;
  uint32_t mtu = 0;
  std::string text;
};

void fields(auto& visit, LoanMessage& message) {
  MRC_FIELDS(visit, message.version, message.mtu, message.text);
}

// Each message is one packet, so one that is not a line is of another version.
LoanMessage decode_loan(const std::optional<std::string>& line, const std::string& otherwise) {
  auto message = decode_message<LoanMessage>(line.value_or(""), otherwise);
  if (message.version != kVersion) throw Error(otherwise);
  message.text = printable(message.text);
  return message;
}

std::vector<MemoryCable> receive_cables(Channel& connection, const std::string& place) {
  std::vector<FileDescriptor> descriptors;
  const std::optional<std::string> line = connection.receive_line(deadline_after(kTimeout), &descriptors);
  if (!line && connection.unread_bytes() == 0) throw Error(place + ": " + connection.failure().what());
  const LoanMessage message = decode_loan(line, place + ": it is no fabric, or one of another version");
  if (descriptors.empty()) throw Error(place + ": " + message.text);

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
  Lease(Channel connection, std::span<const MemoryCable> cables) : connection_(std::move(connection)) {
    connection_.close_on_fork();  // or a forked child would keep the NIC
    for (const MemoryCable& cable : cables)
      stand_ins_.push_back(std::make_unique<MemoryPort>(cable, MemoryCable::switch_end));
    thread_ = start_without_signals([this] {
      for (pollfd watched{connection_.descriptor(), POLLRDHUP}; poll(&watched, 1, -1) != 1;) {
      }
      stand_ins_.clear();
    });
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    shutdown(connection_.descriptor(), SHUT_RDWR);
    thread_.join();
  }

 private:
  Channel connection_;
  std::vector<std::unique_ptr<MemoryPort>> stand_ins_;
  std::thread thread_;
};

}  // namespace

std::vector<std::unique_ptr<FramePort>> borrow_nic(const std::string& socket_path, const std::string& nic) {
  const std::string place = fmt::format("attaching {} to the fabric at {}", nic, socket_path);
  std::optional<Channel> connection = call_unix(SOCK_SEQPACKET, socket_path, kTimeout, place);
  if (!connection) throw Error(place + ": it is not running");
  if (!may_trust(socket_path, connection->descriptor())) throw Error(place + ": it is another user's");
  connection->send_line(encode_message(LoanMessage{.text = nic}));

  const std::vector<MemoryCable> cables = receive_cables(*connection, place);
  const auto lease = std::make_shared<const Lease>(std::move(*connection), cables);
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

std::string read_nic_request(Channel& connection) {
  return decode_loan(connection.receive_line(), "the request is of another version").text;
}

bool lend_cables(Channel& connection, std::span<const MemoryCable> cables) {
  MRC_CHECK(!cables.empty() && cables.size() <= kMaxPlanes);
  std::vector<int> descriptors;
  for (const MemoryCable& cable : cables)
    descriptors.insert(descriptors.end(),
                       {cable.memory.get(), cable.doorbells[0].get(), cable.doorbells[1].get()});
  return connection.send_line(encode_message(LoanMessage{.mtu = cables.front().mtu}), kNoWait, descriptors);
}

void refuse_borrower(Channel& connection, const std::string& reason) {
  connection.send_line(encode_message(LoanMessage{.text = reason}));
}

}  // namespace mrc::device
