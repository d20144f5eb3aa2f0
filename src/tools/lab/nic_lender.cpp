#include "tools/lab/nic_lender.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "base/os/thread.hpp"
#include "base/os/unix_socket.hpp"
#include "device/links/frames/fabric_socket.hpp"
#include "fabric/plan/node_plan.hpp"

namespace mrc::lab {

NicLender::NicLender(LiveFabric& fabric, std::string socket_path)
    : fabric_(fabric), socket_path_(std::move(socket_path)), stop_(eventfd(0, EFD_CLOEXEC)) {
  if (!stop_) throw system_failure("creating an event descriptor");
  listener_ = device::listen_for_borrowers(socket_path_);
  thread_ = start_without_signals([this] { run(); });
}

NicLender::~NicLender() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
  for (Borrower& borrower : borrowers_) dismiss(borrower);
  if (!is_abstract(socket_path_)) unlink(socket_path_.c_str());
}

void NicLender::run() {
  pthread_setname_np(pthread_self(), "mrc-lender");
  constexpr size_t kFirstBorrower = 2;
  while (true) {
    std::vector<pollfd> watched{{stop_.get(), POLLIN}, {listener_.get(), POLLIN}};
    for (const Borrower& borrower : borrowers_) watched.push_back({borrower.connection.get(), POLLIN});
    poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) return;

    // Oldest first, so that a NIC is back before its next borrower's request is read.
    for (size_t index = 0; index < borrowers_.size(); ++index) {
      Borrower& borrower = borrowers_[index];
      if (watched[kFirstBorrower + index].revents != 0 && (borrower.nic || !lend(borrower)))
        dismiss(borrower);
    }
    std::erase_if(borrowers_, [](const Borrower& borrower) { return !borrower.connection; });
    if (watched[1].revents != 0) accept_borrower();
  }
}

void NicLender::accept_borrower() {
  FileDescriptor connection = accept_unix(listener_, SOCK_NONBLOCK);
  if (connection && device::may_trust(socket_path_, connection.get()))
    borrowers_.push_back({std::move(connection)});
}

bool NicLender::lend(Borrower& borrower) {
  const std::optional<std::string> name = device::read_nic_request(borrower.connection.get());
  if (!name) return false;
  try {
    const fabric::FabricConfig& config = fabric_.config();
    const uint32_t nic = parse_nic(*name, config.topology);
    if (std::any_of(borrowers_.begin(), borrowers_.end(),
                    [&](const Borrower& other) { return other.nic == nic; }))
      throw Error("another device is using that NIC, and a memory link has room for one");

    std::vector<device::MemoryCable> cables;
    NicCables ends;
    for (uint32_t plane = 0; plane < config.topology.planes(); ++plane) {
      cables.push_back(device::MemoryCable::make(plan::link_mtu(config)));
      ends.push_back(std::make_unique<device::MemoryPort>(cables.back(), device::MemoryCable::switch_end));
    }
    borrower.displaced = fabric_.plug(nic, std::move(ends));
    borrower.nic = nic;
    return device::lend_cables(borrower.connection.get(), cables);
  } catch (const Error& error) {
    device::refuse_borrower(borrower.connection.get(), error.what());
    return false;
  }
}

void NicLender::dismiss(Borrower& borrower) {
  if (borrower.nic) fabric_.plug(*borrower.nic, std::move(borrower.displaced));
  borrower = {};
}

}  // namespace mrc::lab
