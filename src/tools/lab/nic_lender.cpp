#include "tools/lab/nic_lender.hpp"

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
  listeners = {listener_.get()};
  thread_ = start_without_signals([this] {
    pthread_setname_np(pthread_self(), "mrc-lender");
    while (!turn({stop_.get()})) continue;
  });
}

NicLender::~NicLender() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
  for (Borrower& borrower : callers) on_gone(borrower);
  if (!is_abstract(socket_path_)) unlink(socket_path_.c_str());
}

std::optional<Borrower> NicLender::admit(Incoming call) {
  if (!device::may_trust(socket_path_, call.socket.get())) return std::nullopt;
  return Borrower{Channel(std::move(call.socket))};
}

// The oldest are served first, so a NIC is back before its next borrower's request is read.
bool NicLender::serve(Borrower& borrower) {
  if (borrower.nic) return false;  // all that it can do now is to leave
  try {
    const fabric::FabricConfig& config = fabric_.config();
    const uint32_t nic = parse_nic(device::read_nic_request(borrower.channel), config.topology);
    if (std::ranges::count(callers, std::optional(nic), &Borrower::nic) != 0)
      throw Error("another device is using that NIC, and a memory link has room for one");

    std::vector<device::MemoryCable> cables;
    NicCables ends;
    for (uint32_t plane = 0; plane < config.topology.planes(); ++plane) {
      cables.push_back(device::MemoryCable::make(plan::link_mtu(config)));
      ends.push_back(std::make_unique<device::MemoryPort>(cables.back(), device::MemoryCable::switch_end));
    }
    borrower.displaced = fabric_.plug(nic, std::move(ends));
    borrower.nic = nic;
    return device::lend_cables(borrower.channel, cables);
  } catch (const Error& error) {
    device::refuse_borrower(borrower.channel, error.what());
    return false;
  }
}

void NicLender::on_gone(Borrower& borrower) {
  if (borrower.nic) fabric_.plug(*borrower.nic, std::move(borrower.displaced));
}

}  // namespace mrc::lab
