#pragma once

#include <csignal>
#include <optional>

#include "sim/mpi/launch.hpp"
#include "sim/simulator/budget.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/interruption.hpp"

namespace mrc::cli {

// A command whose work mpirun may divide. The leader alone speaks, and its status is the job's: mpirun ends
// all processes as soon as one exits with a failure.
class DividedCommand : public Command {
 public:
  bool is_follower() const final { return mpi::launched_as_follower(); }

  Exit run(const Output& output) final {
    if (is_follower()) defer_interruption("");
    try {
      processes_ = mpi::join_launched();
    } catch (const BadInput&) {
      if (is_follower()) return Exit::done;
      throw;
    }
    interrupt_on_user_signal();
    Exit exit = Exit::done;
    processes_.together([&] { exit = run_on(processes_, output); });
    return exit;
  }

 protected:
  // Runs on every process. A follower prints nothing, and returns Exit::done or throws.
  virtual Exit run_on(mpi::Communicator& processes, const Output& output) = 0;

  // mpirun starts a process on each core unless it is told otherwise.
  static unsigned cores_or(unsigned asked, const mpi::Communicator& processes) {
    return asked > 0 ? asked : processes.is_alone() ? sim::usable_cores() : 1;
  }

  // From now on a signal only raises this flag.
  const std::atomic<bool>& defer_interruption(const char* notice) {
    if (!interruption_) interruption_.emplace(notice);
    return interruption_->flag();
  }

 private:
  // mpirun passes SIGUSR1 on and waits, where after Ctrl-C it leaves the processes only a second.
  static void interrupt_on_user_signal() {
    struct sigaction action {};
    sigaction(SIGTERM, nullptr, &action);
    sigaction(SIGUSR1, &action, nullptr);
  }

  std::optional<DeferredInterruption> interruption_;
  mpi::Communicator processes_;
};

}  // namespace mrc::cli
