#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "fabric/model/frames.hpp"
#include "fabric/model/switch_table.hpp"

namespace mrc::fabric::test {

// A switch table as the routes of a new network namespace, with a veth pair for each port. It moves the
// calling thread into that namespace. Throws Error.
class LinuxSwitch {
 public:
  struct Output {
    uint32_t port = 0;
    Bytes frame;
  };

  LinuxSwitch(const SwitchTable& table, bool with_adjacencies);
  LinuxSwitch(const LinuxSwitch&) = delete;
  LinuxSwitch& operator=(const LinuxSwitch&) = delete;
  ~LinuxSwitch();

  // What the kernel sends on for this frame, if anything. Its own ICMPv6 errors do not count.
  std::optional<Output> forward(uint32_t port, const Bytes& frame, std::chrono::milliseconds timeout) const;

 private:
  int socket_ = -1;
  std::vector<int> taps_;  // the interface at the far end of each port
};

}  // namespace mrc::fabric::test
