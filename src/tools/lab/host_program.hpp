#pragma once

#include <string>
#include <vector>

#include "base/os/channel.hpp"
#include "tools/lab/host_view.hpp"

namespace mrc::lab {

struct ProgramEnd {
  int wait_status = 0;  // as from waitpid()
  std::string remark;   // why it did not start, or that the lab went down under it
};

// Runs a program as if the caller were it: with its descriptors, terminal and working directory, and
// with the signals that it is sent. One that cannot be found or run ends with 127 or 126, as in a shell.
// The program and all that it starts end when `lab` does. Needs a process of one thread, whose
// signals are left blocked.
ProgramEnd run_on_host(Channel lab, HostEntry entry, const std::vector<std::string>& command);

// Ends this process in the same way: with the same exit status, or by the same signal.
[[noreturn]] void exit_like(const ProgramEnd& end);

}  // namespace mrc::lab
