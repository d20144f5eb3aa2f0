#pragma once

#include <optional>
#include <string>
#include <thread>

#include "base/os/socket_server.hpp"
#include "tools/lab/live_fabric.hpp"

namespace mrc::lab {

struct Borrower {
  Channel channel;
  std::optional<uint32_t> nic;  // unset until it has asked
  NicCables displaced;
};

// Lends a fabric's NICs, over shared memory, to processes whose route files name its socket. A NIC has
// one borrower at a time, and gets its own cables back when that one ends, however it does.
class NicLender final : SocketServer<Borrower> {
 public:
  // The fabric must outlive it. Throws Error or BadInput.
  NicLender(LiveFabric& fabric, std::string socket_path);
  // Ends all loans and removes the socket.
  ~NicLender() override;

 private:
  std::optional<Borrower> admit(Incoming call) override;
  bool serve(Borrower& borrower) override;
  void on_gone(Borrower& borrower) override;

  LiveFabric& fabric_;
  std::string socket_path_;
  FileDescriptor stop_;
  FileDescriptor listener_;
  std::thread thread_;
};

}  // namespace mrc::lab
