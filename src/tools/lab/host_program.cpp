#include "tools/lab/host_program.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <set>
#include <sstream>
#include <tuple>

#include "base/os/clock.hpp"
#include "base/os/namespaces.hpp"
#include "base/os/processes.hpp"
#include "base/os/unix_socket.hpp"

// Between the caller and the program stands a keeper. It adopts whatever the program leaves running and
// stays for as long as any of that does, so that the lab's end reaches all of it even without a PID
// namespace. The caller sends it signal numbers; it answers with lines of "WAIT_STATUS REMARK".

namespace mrc::lab {
namespace {

constexpr Duration kGrace = 1s;  // from SIGTERM to SIGKILL
constexpr std::string_view kLabWentDown = "the lab went down";

void report(Channel& caller, int wait_status, std::string_view remark) {
  caller.send_line(fmt::format("{} {}", wait_status, remark), kNoDeadline);
}

[[noreturn]] void become_program(std::vector<std::string> command, const sigset_t& mask, Channel& caller) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, SIG_DFL) == SIG_IGN) std::ignore = std::signal(number, SIG_IGN);
  }
  for (const int number : {SIGPIPE, SIGXFSZ}) std::ignore = std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  const bool missing = errno == ENOENT;
  const std::string cause = missing ? "no such program" : std::generic_category().message(errno);
  report(caller, W_EXITCODE(missing ? 127 : 126, 0), fmt::format("{}: {}", command.front(), cause));
  _exit(EXIT_FAILURE);
}

class Keeper {
 public:
  Keeper(Channel& lab, Channel& caller, pid_t program) : lab_(lab), caller_(caller), program_(program) {}

  void run() {
    // Out of reach of a SIGKILL for the whole job. A mere process group would not do: the program's end
    // would then orphan the job, and the kernel hangs up on an orphaned job with a stopped process in it.
    setsid();
    const FileDescriptor deaths = watch_signals({SIGCHLD});
    while (reap()) {
      if (lab_.ended()) end_children();
      const bool in_grace = lab_.ended() && monotonic_now() < kill_at_;
      wait_for_input({deaths.get(), watched(lab_), watched(caller_)}, in_grace ? kill_at_ : kNever);
      signalfd_siginfo ignored{};
      std::ignore = read(deaths.get(), &ignored, sizeof ignored);
      lab_.receive_line();
      obey_caller();
    }
  }

 private:
  static int watched(const Channel& channel) { return channel.ended() ? -1 : channel.descriptor(); }

  // Returns false once no child is left.
  bool reap() {
    std::optional<int> outcome;
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
      if (child == program_) outcome = status;
    }
    if (outcome) {
      program_ = 0;
      report(caller_, *outcome, lab_.ended() ? kLabWentDown : "");
      if (child == 0) caller_.send_line("", kNoDeadline);  // the keeper stays, and is not to be waited for
    }
    return child == 0;
  }

  void obey_caller() {
    while (const std::optional<std::string> number = caller_.receive_line()) {
      if (program_ != 0) kill(program_, std::stoi(*number));
    }
    // Only SIGKILL ends the caller before the program.
    if (caller_.ended() && program_ != 0) kill(program_, SIGKILL);
  }

  // Grandchildren become children as their parents die, and get their turn then.
  void end_children() {
    if (kill_at_ == kNever) kill_at_ = monotonic_now() + kGrace;
    const bool grace_is_over = monotonic_now() >= kill_at_;
    std::istringstream children(fmt::format("{} {}", program_, read_file("/proc/thread-self/children")));
    for (pid_t child = 0; children >> child;) {
      // /proc may be that of another PID namespace, with other numbers.
      siginfo_t state{};
      if (child == 0 || waitid(P_PID, child, &state, WEXITED | WNOHANG | WNOWAIT) != 0) continue;
      if (grace_is_over || warned_.insert(child).second) kill(child, grace_is_over ? SIGKILL : SIGTERM);
    }
  }

  Channel& lab_;
  Channel& caller_;
  pid_t program_;  // 0 once it has ended
  Time kill_at_ = kNever;
  std::set<pid_t> warned_;
};

[[noreturn]] void become_keeper(Channel lab, Channel caller, const HostView& view,
                                const std::vector<std::string>& command, const sigset_t& mask) {
  try {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    const FileDescriptor routes = view.enter();
    prctl(PR_SET_CHILD_SUBREAPER, 1L);
    const pid_t program = fork_process();
    if (program == 0) become_program(command, mask, caller);
    if (geteuid() != 0) drop_capabilities();
    release_descriptors({lab.descriptor(), caller.descriptor(), routes.get()});
    Keeper(lab, caller, program).run();
  } catch (const std::exception& error) {
    report(caller, W_EXITCODE(EXIT_FAILURE, 0), error.what());
  }
  _exit(EXIT_SUCCESS);
}

// The terminal signals the program itself, but a hangup reaches only the session's leader.
void forward_signals(const FileDescriptor& signals, Channel& keeper) {
  for (signalfd_siginfo signal{}; read(signals.get(), &signal, sizeof signal) > 0;) {
    if (signal.ssi_code != SI_KERNEL || signal.ssi_signo == SIGHUP) {
      keeper.send_line(std::to_string(signal.ssi_signo), kNoDeadline);
    }
  }
}

ProgramEnd wait_for_end(Channel& keeper, pid_t keeper_process, const FileDescriptor& signals) {
  std::optional<ProgramEnd> end;
  while (!keeper.ended()) {
    wait_for_input({signals.get(), keeper.descriptor()});
    forward_signals(signals, keeper);
    while (const std::optional<std::string> line = keeper.receive_line()) {
      if (end && line->empty()) return *end;
      if (!end) end = ProgramEnd{std::stoi(*line), line->substr(line->find(' ') + 1)};
    }
  }
  waitpid(keeper_process, nullptr, 0);
  return end.value_or(ProgramEnd{W_EXITCODE(0, SIGKILL), std::string(kLabWentDown)});
}

}  // namespace

ProgramEnd run_on_host(Channel lab, HostEntry entry, const std::vector<std::string>& command) {
  const HostView view(std::move(entry), peer_of(lab.descriptor()).pid);
  const bool had_terminal = tcgetpgrp(STDIN_FILENO) == getpgrp();
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  const FileDescriptor signals = watch_signals({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM});
  auto [to_keeper, to_caller] = Channel::make_pair();
  const pid_t keeper = fork_process();
  if (keeper == 0) become_keeper(std::move(lab), std::move(to_caller), view, command, mask);
  to_caller = Channel();
  lab = Channel();
  ProgramEnd end = wait_for_end(to_keeper, keeper, signals);
  // A shell inside the PID namespace cannot name our process group, to hand the terminal back.
  if (const pid_t holder = tcgetpgrp(STDIN_FILENO); had_terminal && holder > 0 && kill(-holder, 0) != 0) {
    std::ignore = std::signal(SIGTTOU, SIG_IGN);
    tcsetpgrp(STDIN_FILENO, getpgrp());
  }
  return end;
}

void exit_like(const ProgramEnd& end) {
  if (!WIFSIGNALED(end.wait_status)) _exit(WEXITSTATUS(end.wait_status));
  const int number = WTERMSIG(end.wait_status);
  const rlimit no_core{};  // it would replace the program's
  setrlimit(RLIMIT_CORE, &no_core);
  std::ignore = std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::ignore = raise(number);
  _exit(128 + number);
}

}  // namespace mrc::lab
