#pragma once

#include <filesystem>
#include <optional>

namespace mrc {

// The descriptor of this process that a path such as /dev/fd/3 or /dev/stdout stands for. Opening such a path
// would lose the descriptor's position and its O_APPEND, and replacing it the file's contents.
std::optional<int> named_descriptor(const std::filesystem::path& path);

}  // namespace mrc
