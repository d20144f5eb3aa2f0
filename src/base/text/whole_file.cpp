#include "base/text/whole_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/os/named_descriptor.hpp"
#include "base/text/setting.hpp"
#include "base/text/text_file.hpp"
#include "softmrc/error.hpp"

namespace mrc {

namespace fs = std::filesystem;

WholeFile::WholeFile(const fs::path& path) : path_(path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  // A pipe is opened anew, since the inherited end may be non-blocking.
  const std::optional<int> inherited = fs::is_fifo(status) ? std::nullopt : named_descriptor(path);
  if (inherited || (fs::exists(status) && !fs::is_regular_file(status))) {
    file_ = inherited ? fcntl(*inherited, F_DUPFD_CLOEXEC, 3) : open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (file_ < 0) throw BadInput(failure(errno));
    return;
  }
  if (fs::exists(status) && access(path.c_str(), W_OK) != 0) throw BadInput(failure(errno));
  target_ = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error || !target_.has_filename()) throw BadInput(failure(error ? error.value() : ENOENT));
  // A file without a name cannot be left behind, but not every file system has them.
  if (access("/proc/self/fd", F_OK) == 0)
    file_ = open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  const auto create = [this](const char* name) {
    return file_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  };
  if (file_ < 0 && !take_hidden_name(create)) throw BadInput(failure(errno));
  if (fs::exists(status)) fchmod(file_, static_cast<mode_t>(status.permissions()));
}

bool WholeFile::take_hidden_name(const std::function<int(const char*)>& make) {
  for (unsigned attempt = 0;; ++attempt) {
    const fs::path name = target_.parent_path() / fmt::format(".mrc-{}-{}", getpid(), attempt);
    if (make(name.c_str()) >= 0) hidden_ = name;
    if (!hidden_.empty() || errno != EEXIST) return !hidden_.empty();
  }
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
  // A link cannot replace a file, and a rename can.
  const auto link = [this](const char* name) {
    return linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file_).c_str(), AT_FDCWD, name,
                  AT_SYMLINK_FOLLOW);
  };
  if (!target_.empty() && hidden_.empty() && !take_hidden_name(link)) throw Error(failure(errno));
  if (close(std::exchange(file_, -1)) != 0) throw Error(failure(errno));
  if (!hidden_.empty() && rename(hidden_.c_str(), target_.c_str()) != 0) throw Error(failure(errno));
  hidden_.clear();
}

std::string WholeFile::failure(int code) const {
  return fmt::format("cannot write '{}': {}", path_.string(), std::generic_category().message(code));
}

void require_regular_file(const fs::path& path) {
  std::error_code error;
  if (fs::is_regular_file(path, error)) return;
  throw BadInput(fmt::format("cannot read '{}': {}", path.string(),
                             error ? error.message() : "it is a folder, a pipe or a device"));
}

std::string read_whole_file(const fs::path& path, size_t most_bytes) {
  require_regular_file(path);
  return read_text_file(path, most_bytes);
}

}  // namespace mrc
