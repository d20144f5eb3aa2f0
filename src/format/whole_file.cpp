#include "format/whole_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <utility>

#include "base/units.hpp"
#include "softmrc/error.hpp"

namespace mrc {

namespace fs = std::filesystem;

WholeFile::WholeFile(const fs::path& path) : path_(path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    file_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (file_ < 0) throw BadInput(failure(errno));
    return;
  }
  if (fs::exists(status) && access(path.c_str(), W_OK) != 0) throw BadInput(failure(errno));
  target_ = fs::weakly_canonical(path, error);
  if (error || !target_.has_filename()) throw BadInput(failure(error ? error.value() : ENOENT));
  for (unsigned attempt = 0; file_ < 0; ++attempt) {
    hidden_ = target_.parent_path() / fmt::format(".mrc-{}-{}", getpid(), attempt);
    file_ = open(hidden_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file_ < 0 && errno != EEXIST) throw BadInput(failure(errno));
  }
  if (fs::exists(status)) fs::permissions(hidden_, status.permissions(), error);
}

WholeFile::~WholeFile() {
  if (file_ >= 0) close(file_);
  if (!hidden_.empty()) unlink(hidden_.c_str());
}

void WholeFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw Error(failure(errno));
    if (written > 0) bytes.remove_prefix(written);
  }
}

void WholeFile::commit() {
  if (close(std::exchange(file_, -1)) != 0) throw Error(failure(errno));
  if (!hidden_.empty() && rename(hidden_.c_str(), target_.c_str()) != 0) throw Error(failure(errno));
  hidden_.clear();
}

std::string WholeFile::failure(int code) const {
  return fmt::format("cannot write '{}': {}", path_.string(), std::generic_category().message(code));
}

std::string read_whole_file(const fs::path& path, size_t most_bytes) {
  const auto refusal = [&](const std::string& cause) {
    return BadInput(fmt::format("cannot read '{}': {}", path.string(), cause));
  };
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) throw refusal(error.message());
  if (size > most_bytes) throw refusal("it is larger than " + format_size(most_bytes));
  std::string content(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(content.data(), static_cast<std::streamsize>(size)))
    throw refusal(std::generic_category().message(errno));
  return content;
}

}  // namespace mrc
