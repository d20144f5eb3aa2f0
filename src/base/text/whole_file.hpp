#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace mrc {

// A file that takes its name only on commit, so that readers see the old one or all of the new one. A link is
// followed. A device, a pipe or an inherited descriptor is written directly.
class WholeFile {
 public:
  // Throws BadInput if it could not be created. The others throw Error.
  explicit WholeFile(const std::filesystem::path& path);
  WholeFile(const WholeFile&) = delete;
  WholeFile& operator=(const WholeFile&) = delete;
  ~WholeFile();

  void write(std::string_view bytes);
  void commit();

 private:
  bool take_hidden_name(const std::function<int(const char*)>& make);
  std::string failure(int code) const;

  std::filesystem::path path_;
  std::filesystem::path target_;  // path_, with links followed; empty if it is written directly
  std::filesystem::path hidden_;  // while that name exists
  int file_ = -1;
};

// For text that was found in a folder, where a pipe would only wait. These throw BadInput with the path and
// the cause.
void require_regular_file(const std::filesystem::path& path);
std::string read_whole_file(const std::filesystem::path& path, size_t most_bytes);

}  // namespace mrc
