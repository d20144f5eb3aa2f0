#pragma once

#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/os/file_descriptor.hpp"
#include "tools/lab/live_fabric.hpp"

namespace mrc::lab {

// Lends a fabric's NICs, over shared memory, to processes whose route files name its socket. A NIC has
// one borrower at a time, and gets its own cables back when that one ends, however it does.
class NicLender {
 public:
  // The fabric must outlive it. Throws Error or BadInput.
  NicLender(LiveFabric& fabric, std::string socket_path);
  // Ends all loans and removes the socket.
  ~NicLender();

 private:
  struct Borrower {
    FileDescriptor connection;
    std::optional<uint32_t> nic;  // unset until it has asked
    NicCables displaced;
  };

  void run();
  void accept_borrower();
  // Returns whether the borrower now has a NIC.
  bool lend(Borrower& borrower);
  void dismiss(Borrower& borrower);

  LiveFabric& fabric_;
  std::string socket_path_;
  FileDescriptor stop_;
  FileDescriptor listener_;
  std::vector<Borrower> borrowers_;
  std::thread thread_;
};

}  // namespace mrc::lab
