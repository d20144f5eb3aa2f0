#pragma once

#include <atomic>

#include "base/os/channel.hpp"
#include "tools/lab/control_messages.hpp"
#include "tools/lab/lab_plan.hpp"

namespace mrc::lab {

// Starts a lab in a process of its own. That process holds the only references to the namespaces and
// is the first of the PID namespace, so however it ends, the kernel removes everything else.
class LabProcess {
 public:
  // Returns once the lab works. Needs a process of one thread. Throws BadInput or Error.
  explicit LabProcess(LabOptions options);

  const LabStatus& first_status() const { return first_status_; }

  // For a lab in the foreground: waits until it is taken down, or takes it down once a signal has set
  // `stop`. Returns its last status. Throws Error if it crashed.
  LabStatus wait(const std::atomic<bool>& stop);

 private:
  LabStatus receive_status();

  Channel tether_;
  LabStatus first_status_;
};

}  // namespace mrc::lab
