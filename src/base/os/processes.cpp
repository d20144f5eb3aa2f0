#include "base/os/processes.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <filesystem>

#include "base/os/clock.hpp"

namespace mrc {

pid_t fork_process() {
  const pid_t child = fork();
  if (child < 0) throw system_failure("starting a process");
  return child;
}

FileDescriptor watch_signals(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : signals) sigaddset(&set, number);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  FileDescriptor watch(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!watch) throw system_failure("watching signals");
  return watch;
}

bool wait_for_input(const std::vector<int>& descriptors, Time deadline) {
  std::vector<pollfd> watched;
  watched.reserve(descriptors.size());
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN});
  const Duration left = std::max(deadline - monotonic_now(), Duration::zero());
  const timespec timeout{.tv_sec = left / 1s, .tv_nsec = (left % 1s).count()};
  return ppoll(watched.data(), watched.size(), deadline == kNever ? nullptr : &timeout, nullptr) > 0;
}

void release_descriptors(std::initializer_list<int> kept) {
  std::vector<int> held;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    held.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : held) {
    if (std::ranges::find(kept, descriptor) == kept.end()) close(descriptor);
  }
  // open() takes the lowest free number.
  int null = 0;
  do {
    null = open("/dev/null", O_RDWR);
  } while (null >= 0 && null <= STDERR_FILENO);
  close(null);
}

FileDescriptor sealed_file(const std::string& label, std::string_view text) {
  FileDescriptor file(memfd_create(label.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || write(file.get(), text.data(), text.size()) != static_cast<ssize_t>(text.size()) ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    throw system_failure("making the file " + label);
  }
  return file;
}

}  // namespace mrc
