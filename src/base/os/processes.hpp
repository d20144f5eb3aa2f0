#pragma once

// What the lab's process and the programs on its hosts both need from Unix.

#include <sys/types.h>

#include <csignal>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/time.hpp"
#include "base/os/file_descriptor.hpp"

namespace mrc {

// Returns 0 in the child. Throws Error.
pid_t fork_process();

// Blocks the signals and returns a descriptor from which they can be read.
FileDescriptor watch_signals(std::initializer_list<int> signals);

// Waits until one of the descriptors is readable, or until the monotonic clock reaches `deadline`.
// Returns whether one is. A signal ends the wait too, and negative descriptors are ignored.
bool wait_for_input(const std::vector<int>& descriptors, Time deadline = kNever);

// Closes every descriptor but those named, and puts /dev/null in place of the standard three, so that
// a process in the background keeps nobody's pipe open.
void release_descriptors(std::initializer_list<int> kept);

// A file without a name, that nobody can change and that ends with its last descriptor.
FileDescriptor sealed_file(const std::string& label, std::string_view text);

}  // namespace mrc
