#include "tools/lab/host_view.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include <cstdlib>
#include <filesystem>

#include "base/os/namespaces.hpp"
#include "base/os/processes.hpp"
#include "softmrc/rendezvous.hpp"
#include "tools/lab/state_folder.hpp"

namespace mrc::lab {
namespace {

constexpr unsigned long kInert = MS_NOSUID | MS_NODEV | MS_NOEXEC;

FileDescriptor open_in_process(pid_t process, std::string_view name) {
  const std::string path = fmt::format("/proc/{}/{}", process, name);
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw system_failure("opening " + path);
  return file;
}

void join(const FileDescriptor& space, int kind) {
  if (setns(space.get(), kind) != 0) throw system_failure("entering the lab's namespaces");
}

// So that `mrc lab exec nic0 -- mrc ...` works from a build folder too.
std::string path_with_this_program() {
  const char* const path = std::getenv("PATH");
  const std::string folders = path != nullptr ? path : "/usr/bin:/bin";
  const std::string own = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return (':' + folders + ':').find(':' + own + ':') == std::string::npos ? folders + ':' + own : folders;
}

}  // namespace

std::vector<FileDescriptor> open_networks(const std::vector<HostEntry>& entries, pid_t lab_process) {
  std::vector<FileDescriptor> networks;
  for (const HostEntry& entry : entries) {
    if (entry.network_descriptor < 0) return {};
    networks.push_back(open_in_process(lab_process, fmt::format("fd/{}", entry.network_descriptor)));
  }
  if (entries.front().rootless) join(open_in_process(lab_process, "ns/user"), CLONE_NEWUSER);
  return networks;
}

HostView::HostView(HostEntry entry, pid_t lab_process) : entry_(std::move(entry)) {
  if (entry_.network_descriptor < 0) return;
  network_ = open_in_process(lab_process, fmt::format("fd/{}", entry_.network_descriptor));
  const FileDescriptor processes = open_in_process(lab_process, "ns/pid");
  if (entry_.rootless) join(open_in_process(lab_process, "ns/user"), CLONE_NEWUSER);
  join(processes, CLONE_NEWPID);
}

FileDescriptor HostView::enter() const {
  if (network_) enter_namespaces();
  FileDescriptor routes = sealed_file(entry_.host + ".toml", entry_.routes);
  const std::string this_process = std::filesystem::read_symlink("/proc/self");
  setenv("MRC_ROUTES", fmt::format("/proc/{}/fd/{}", this_process, routes.get()).c_str(), 1);
  setenv("MRC_STATE_DIR", entry_.state_folder.c_str(), 1);
  setenv("MRC_FABRIC", StateFolder::fabric_file(entry_.state_folder).c_str(), 1);
  setenv("MRC_LAB", entry_.lab.c_str(), 1);
  setenv("MRC_HOST", entry_.host.c_str(), 1);
  if (token_from_environment().empty()) setenv("MRC_TOKEN", entry_.token.c_str(), 1);
  setenv("PATH", path_with_this_program().c_str(), 1);
  return routes;
}

void HostView::enter_namespaces() const {
  join(network_, CLONE_NEWNET);
  // The mounts are a copy of the caller's, so its working directory stays; none of ours leaks back.
  if (unshare(CLONE_NEWNS | CLONE_NEWUTS) != 0 || mount("", "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 ||
      sethostname(entry_.host.data(), entry_.host.size()) != 0) {
    throw system_failure("making the host's mount and name spaces");
  }
  add_host_names();
  // Containers that mask parts of these refuse both, and most programs do well without.
  mount("sysfs", "/sys", "sysfs", kInert, nullptr);
  mount("proc", "/proc", "proc", kInert, nullptr);
  if (entry_.rootless) keep_only_network_capabilities();
}

// Only a file in a mounted file system can be bound over another, so /proc lends its place for a moment.
void HostView::add_host_names() const {
  if (access("/etc/hosts", F_OK) != 0) return;
  const std::string table = entry_.hosts_table + read_file("/etc/hosts");
  if (mount("tmpfs", "/proc", "tmpfs", kInert, nullptr) != 0 || !write_file("/proc/hosts", table) ||
      mount("/proc/hosts", "/etc/hosts", nullptr, MS_BIND, nullptr) != 0 || umount("/proc") != 0) {
    throw system_failure("giving the host its own /etc/hosts");
  }
}

}  // namespace mrc::lab
