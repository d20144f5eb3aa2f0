#include "tools/lab/state_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/text/whole_file.hpp"

namespace mrc::lab {
namespace {

constexpr std::string_view kStateFolderPrefix = "softmrc-lab-";

// Nothing if it is another user's, or its lab still runs.
FileDescriptor lock_folder(const std::filesystem::path& path, int how) {
  FileDescriptor folder(open(path.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!folder || fstat(folder.get(), &status) != 0 || status.st_uid != geteuid() ||
      flock(folder.get(), how) != 0)
    return {};
  return folder;
}

// A lab locks its folder before it writes the fabric's file.
void remove_abandoned_folders(const std::filesystem::path& parent) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with(kStateFolderPrefix) &&
        exists(StateFolder::fabric_file(entry->path()), ignored) &&
        lock_folder(entry->path(), LOCK_EX | LOCK_NB))
      remove_all(entry->path(), ignored);
  }
}

}  // namespace

StateFolder::StateFolder(std::string_view scenario) {
  const char* const named = std::getenv("TMPDIR");
  const bool is_usable = named != nullptr && named[0] == '/' && access(named, W_OK | X_OK) == 0;
  const std::filesystem::path parent = is_usable ? named : "/tmp";
  remove_abandoned_folders(parent);
  std::string name = (parent / kStateFolderPrefix).string() + "XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw system_failure("making a folder in " + parent.string());
  path_ = name;
  lock_ = lock_folder(path_, LOCK_EX);
  WholeFile file(fabric_file(path_));
  file.write(scenario);
  file.commit();
}

StateFolder::~StateFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

}  // namespace mrc::lab
