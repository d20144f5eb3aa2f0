#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/os/file_descriptor.hpp"

namespace mrc::lab {

// What a lab tells a caller who wants to run a program on a host.
struct HostEntry {
  std::string lab;
  std::string host;
  std::string token;
  std::string routes;           // the route file's text
  int network_descriptor = -1;  // the lab's; none where hosts attach over shared memory
  bool rootless = false;
  std::string hosts_table;  // lines for /etc/hosts
  std::string state_folder;
};

// The hosts' network namespaces, or none where they attach over shared memory. This process, which must have
// one thread, joins the lab's user namespace so that its later threads may enter them.
std::vector<FileDescriptor> open_networks(const std::vector<HostEntry>& entries, pid_t lab_process);

// Gives a process a host's view of the world: its network, its name and its environment.
class HostView {
 public:
  // Joins the lab's user namespace, and sends this process's children into the lab's PID namespace.
  HostView(HostEntry entry, pid_t lab_process);

  // Completes the view, in a child. MRC_ROUTES names the file returned, so that child must keep it open.
  [[nodiscard]] FileDescriptor enter() const;

 private:
  void enter_namespaces() const;
  void add_host_names() const;

  HostEntry entry_;
  FileDescriptor network_;
};

}  // namespace mrc::lab
