#pragma once

// Making and entering namespaces. Every function needs a process of one thread.

#include <string>
#include <string_view>

#include "base/os/file_descriptor.hpp"

namespace mrc {

// Gives this process a network namespace of its own, and its next child a PID namespace. Unless the
// caller is a real root, it first enters a new user namespace, and then returns true. Where the
// system forbids any of this, the Error says why and what to do.
bool isolate();

// An anonymous network namespace, which lasts as long as anything refers to it.
FileDescriptor make_network_namespace();

// Sockets made while one exists belong to `network` for good.
class InNetwork {
 public:
  explicit InNetwork(const FileDescriptor& network);
  InNetwork(const InNetwork&) = delete;
  InNetwork& operator=(const InNetwork&) = delete;
  ~InNetwork();

 private:
  FileDescriptor home_;
};

// Drops every capability but those for networking, which programs started from here then inherit
// whatever their user id.
void keep_only_network_capabilities();

// Drops them all, which opens this process's /proc folder to any other of the same user.
void drop_capabilities();

// For /proc and its like. Both leave the cause in errno.
bool write_file(const std::string& path, std::string_view text);
std::string read_file(const std::string& path);  // empty if it cannot be read

}  // namespace mrc
