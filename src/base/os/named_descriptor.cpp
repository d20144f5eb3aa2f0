#include "base/os/named_descriptor.hpp"

#include <charconv>
#include <string>

#include <sys/stat.h>

namespace mrc {

std::optional<int> named_descriptor(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  struct stat named {};
  if (stat(path.c_str(), &named) != 0) return std::nullopt;  // a loop of links too
  std::error_code error;
  for (fs::path link = fs::absolute(path, error); fs::is_symlink(link, error);) {
    const fs::path folder = fs::canonical(link.parent_path(), error);
    if (folder.native().starts_with("/proc/") && folder.filename() == "fd") {
      // A script's /proc/$$/fd/3 is ours too, if we inherited it.
      const std::string name = link.filename();
      int number = -1;
      std::from_chars(name.data(), name.data() + name.size(), number);
      struct stat own {};
      if (fstat(number, &own) == 0 && own.st_dev == named.st_dev && own.st_ino == named.st_ino) return number;
    }
    link = folder / fs::read_symlink(link, error);
  }
  return std::nullopt;
}

}  // namespace mrc
