#pragma once

#include <cerrno>
#include <string>

#include "base/os/file_descriptor.hpp"

namespace mrc::transfer {

inline BadInput unusable(const std::string& what, int code = errno) {
  return BadInput{system_failure(what, code).what()};
}

// The name under which an open file can be opened again or linked.
inline std::string proc_path(const FileDescriptor& file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

}  // namespace mrc::transfer
