#pragma once

// Files, pipes and devices as the ends of a stream. "-" is standard input or output, and /dev/fd/3 is
// that descriptor as it stands. A path that cannot be used is BadInput at once; opening a FIFO waits for its
// other end.

#include <memory>
#include <string>

#include "tools/transfer/stream.hpp"

namespace mrc::transfer {

std::unique_ptr<Source> open_source(const std::string& path);

// A regular file that is named appears, or is replaced, only on commit. Anything else is written as data
// comes.
std::unique_ptr<Sink> open_sink(const std::string& path);

// True for "-", and for other names of the same, such as /dev/stdout.
bool is_standard_output(const std::string& path);

}  // namespace mrc::transfer
