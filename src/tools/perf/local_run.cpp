#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <future>
#include <tuple>
#include <utility>

#include "base/os/file_descriptor.hpp"
#include "device/rendezvous/local_meeting.hpp"
#include "tools/perf/collectives.hpp"
#include "tools/perf/perf.hpp"

namespace mrc::perf {
namespace {

// A forked process that outlives neither this object nor, however that ends, its parent.
class Child {
 public:
  explicit Child(const std::function<void()>& job) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw system_failure("making a pipe");
    complaint_ = FileDescriptor(ends[0]);
    const FileDescriptor writing_end(ends[1]);
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ < 0) throw system_failure("starting the second process");
    if (pid_ == 0) _exit(live(job, parent, writing_end.get()));
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  // Throws Error if it has failed.
  void check() {
    int status = 0;
    if (pid_ == 0 || waitpid(pid_, &status, WNOHANG) == 0) return;
    pid_ = 0;
    if (WIFSIGNALED(status))
      throw Error(fmt::format("the second process was ended by signal {}", WTERMSIG(status)));
    if (WEXITSTATUS(status) == 0) return;
    std::string complaint(PIPE_BUF, '\0');
    complaint.resize(std::max<ssize_t>(read(complaint_.get(), complaint.data(), complaint.size()), 0));
    throw Error("the second process failed" + (complaint.empty() ? "" : ": " + complaint));
  }

 private:
  static int live(const std::function<void()>& job, pid_t parent, int complaints) {
    if (prctl(PR_SET_PDEATHSIG, long{SIGKILL}) != 0 || getppid() != parent) return 1;
    dup2(FileDescriptor(open("/dev/null", O_WRONLY)).get(), STDOUT_FILENO);  // results are the parent's
    try {
      job();
      return 0;
    } catch (const std::exception& error) {
      const std::string_view message = error.what();
      std::ignore = write(complaints, message.data(), message.size());
      return 1;
    }
  }

  pid_t pid_ = 0;
  FileDescriptor complaint_;
};

}  // namespace

Result run_locally(const Plan& plan, const Options& options) {
  plan.validate();
  // The token keeps other users of this host out.
  const RendezvousOptions meeting{.token = make_token()};
  Listener listener("127.0.0.1:0", meeting);
  Child child([&] {
    Options theirs = options;
    theirs.device.udp_port = 0;
    theirs.on_progress = {};
    serve(listener.accept(), theirs);
  });

  Options ours = options;
  ours.on_progress = [&](const Progress& progress) {
    child.check();
    if (options.on_progress) options.on_progress(progress);
  };
  return call(Rendezvous::dial(listener.address(), meeting), plan, ours);
}

CollectiveResult run_collectives_locally(const CollectivePlan& plan, CollectiveOptions options) {
  options.group.size = 2;
  plan.validate(options.group.size);
  options.group.token = make_token();
  options.group.meeting_place = Listener("127.0.0.1:0").address();  // a port that is free
  const Child child([&] {
    CollectiveOptions theirs{options.group};
    theirs.group.rank = 1;
    if (theirs.group.device) theirs.group.device->udp_port = 0;
    setpgid(0, 0);  // Ctrl-C is for the first rank, which then tells this one
    run_collectives(plan, theirs);
  });
  return run_collectives(plan, options);
}

Result run_attached(const Plan& plan, Options options, std::shared_ptr<Attachment> caller,
                    std::shared_ptr<Attachment> listener) {
  plan.validate();
  Options theirs{options.device, options.connection, options.timeout, options.interrupted};
  theirs.device.attachment = std::move(listener);
  options.device.attachment = std::move(caller);
  auto [calling, answering] = device::meet_in_process();
  auto served = std::async(std::launch::async, serve, std::move(answering), theirs);
  return call(std::move(calling), plan, options);
}

}  // namespace mrc::perf
