#include "device/control/store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <algorithm>
#include <thread>
#include <tuple>

#include "base/core/random.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/os/private_descriptor.hpp"
#include "device/control/profiles.hpp"
#include "device/control/state_file.hpp"

namespace mrc::control {
namespace {

namespace fs = std::filesystem;

constexpr off_t kLargestStateFile = 64 << 20;
constexpr Duration kLockTimeout = 10s;
constexpr unsigned kMostTriesAtFolders = 1000;

Failure file_failure(std::string_view doing, const fs::path& path, int code = errno) {
  const bool forbidden = code == EACCES || code == EROFS;
  return {forbidden ? EPERM : code, system_failure(fmt::format("{} {}", doing, path.string()), code).what()};
}

bool has_net_admin() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 && (sets[0].effective >> CAP_NET_ADMIN & 1) != 0;
}

// What root makes in somebody's folder must not lock them out.
void give_to_folder_owner(int made, const fs::path& path) {
  struct stat folder {};
  if (geteuid() == 0 && stat(path.parent_path().c_str(), &folder) == 0 && folder.st_uid != 0)
    std::ignore = fchown(made, folder.st_uid, folder.st_gid);
}

void make_folders(const fs::path& path, mode_t mode) {
  if (access(path.c_str(), F_OK) == 0) return;
  if (path.has_relative_path()) make_folders(path.parent_path(), mode);
  if (mkdir(path.c_str(), mode) != 0) {
    if (errno == EEXIST) return;
    throw file_failure("making", path);
  }
  give_to_folder_owner(FileDescriptor(open(path.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)).get(), path);
}

PrivateDescriptor open_or_make(const fs::path& path, int flags, mode_t mode) {
  flags |= O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK;
  PrivateDescriptor file(open(path.c_str(), flags | O_CREAT | O_EXCL, mode));
  if (file) {
    fchmod(file.get(), mode);  // the folder says who may read, and not the last writer's umask
    give_to_folder_owner(file.get(), path);
    return file;
  }
  if (errno == EEXIST) file = PrivateDescriptor(open(path.c_str(), flags));
  if (!file) throw file_failure("opening", path);
  return file;
}

// Such a lock belongs to the open file, so it also keeps threads apart, and it ends with its process.
struct ByteLock {
  short type;
  off_t byte = 0;

  bool take(const PrivateDescriptor& file) const {
    struct flock range {
      .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
    };
    if (fcntl(file.get(), F_OFD_SETLK, &range) == 0) return true;
    if (const int code = errno; code != EAGAIN && code != EACCES)
      throw Failure(code, system_failure("locking the device's state", code).what());
    return false;
  }

  void wait_for(const PrivateDescriptor& file) const {
    const auto end = std::chrono::steady_clock::now() + kLockTimeout;
    while (!take(file)) {
      if (std::chrono::steady_clock::now() > end)
        throw Failure(EBUSY, "another controller has kept the device's state locked for 10 s");
      std::this_thread::sleep_for(1ms);
    }
  }
};

// Holders share a lock on one byte of the file, which they need only be able to read.
off_t byte_of(Store::Kind kind, ProfileId id) {
  return static_cast<off_t>(mix(id) >> 3 << 1 | static_cast<unsigned>(kind));
}

std::vector<uint8_t> planes_in(const EvProfile& profile) {
  std::vector<uint8_t> planes;
  planes.reserve(profile.evs.size());
  for (const Ev& ev : profile.evs) planes.push_back(ev.plane);
  std::sort(planes.begin(), planes.end());
  return planes;
}

// One change, from taking the lock to replacing the file.
class Transaction {
 public:
  explicit Transaction(const Store& store) : store_(store) {
    store.require_permission();
    lock_ = open_or_make(store.folder() / "lock", O_RDWR, 0600);
    ByteLock{F_WRLCK}.wait_for(lock_);
    holds_ = open_or_make(store.folder() / "holds", O_RDWR, 0644);
  }

  void commit(const State& before, const State& after) const {
    for (const auto& [id, was] : before.ev_profiles) {
      if (was.state != ProfileState::online) continue;
      const EvProfile is = ev_profile(after, id);
      if (is.state != was.state || planes_in(is) != planes_in(was)) claim(Store::Kind::ev, id);
    }
    for (const auto& [id, was] : before.cc_profiles) {
      if (was.state == ProfileState::online && cc_profile(after, id).state != was.state)
        claim(Store::Kind::cc, id);
    }
    const std::string text = format_state(after);
    parse_state(text, "the new state");  // what could not be read back must not replace what can
    replace_file(text);
  }

 private:
  void claim(Store::Kind kind, ProfileId id) const {
    if (!ByteLock{F_WRLCK, byte_of(kind, id)}.take(holds_))
      throw Failure(EBUSY,
                    fmt::format("a QP is using {} profile {}", kind == Store::Kind::ev ? "EV" : "CC", id));
  }

  void replace_file(std::string_view text) const {
    const fs::path draft = store_.folder() / "state.new";
    unlink(draft.c_str());  // of a writer that crashed
    const PrivateDescriptor file = open_or_make(draft, O_WRONLY | O_TRUNC, 0644);
    while (!text.empty()) {
      const ssize_t written = write(file.get(), text.data(), text.size());
      if (written < 0 && errno != EINTR) throw file_failure("writing", draft);
      if (written > 0) text.remove_prefix(written);
    }
    if (fsync(file.get()) != 0 || rename(draft.c_str(), store_.file().c_str()) != 0)
      throw file_failure("writing", store_.file());
    fsync(FileDescriptor(open(store_.folder().c_str(), O_DIRECTORY | O_CLOEXEC)).get());
  }

  const Store& store_;
  PrivateDescriptor lock_;
  PrivateDescriptor holds_;
};

fs::path path_variable(const char* name) {
  const char* const value = secure_getenv(name);
  return value != nullptr ? value : "";
}

fs::path root_in_home() {
  fs::path base = path_variable("XDG_STATE_HOME");
  if (!base.is_absolute()) {
    // A home that does not exist is not ours to make.
    const fs::path home = path_variable("HOME");
    if (std::error_code ignored; !home.is_absolute() || !fs::is_directory(home, ignored)) return {};
    base = home / ".local/state";
  }
  utsname system{};
  uname(&system);
  return base / "softmrc" / fs::path(system.nodename).filename();  // hosts may share a home
}

}  // namespace

fs::path state_root() {
  const fs::path named = path_variable("MRC_STATE_DIR");
  std::error_code ignored;
  return named.empty() ? root_in_home() : fs::absolute(named, ignored);
}

Store::Store(const IpAddress& device, const fs::path& root)
    : device_(device),
      folder_(root.empty() ? root : root / to_string(device)),
      is_in_home_(!root.empty() && root == root_in_home()) {}

std::vector<Store> Store::all(const fs::path& root) {
  std::vector<Store> stores;
  std::error_code error;
  for (fs::directory_iterator entry(root, error), end; !error && entry != end; entry.increment(error)) {
    if (const auto device = parse_ip_address(entry->path().filename().string()))
      stores.emplace_back(*device, root);
  }
  std::sort(stores.begin(), stores.end(),
            [](const Store& a, const Store& b) { return a.device().bytes < b.device().bytes; });
  return stores;
}

std::optional<std::string> Store::read_text() const {
  if (folder_.empty()) return std::nullopt;
  const FileDescriptor input(open(file().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!input) {
    const int code = errno;
    if (code == ENOENT || access(folder_.c_str(), F_OK) != 0) return std::nullopt;
    throw file_failure("reading", file(), code);
  }
  struct stat status {};
  if (fstat(input.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kLargestStateFile)
    throw Failure(EIO, fmt::format("{} is not a state file; 'mrc ctl reset' puts it aside", file().string()));
  std::string text(status.st_size, '\0');
  for (size_t done = 0; done < text.size();) {
    const ssize_t size = ::read(input.get(), &text[done], text.size() - done);
    if (size < 0 && errno != EINTR) throw file_failure("reading", file());
    if (size == 0) text.resize(done);
    if (size > 0) done += size;
  }
  return text;
}

State Store::read() const {
  const std::optional<std::string> text = read_text();
  return text ? parse_state(*text, file()) : State{};
}

void Store::change(const std::function<void(State&)>& edit) const {
  const Transaction transaction(*this);
  const State before = read();
  State after = before;
  try {
    edit(after);
  } catch (const EntryFailure&) {
    transaction.commit(before, after);
    throw;
  }
  transaction.commit(before, after);
}

std::optional<fs::path> Store::reset() const {
  const Transaction transaction(*this);
  State before;
  std::optional<fs::path> kept;
  try {
    before = read();
  } catch (const Failure& failure) {
    if (failure.code() != EIO) throw;
    for (unsigned number = 1; !kept || access(kept->c_str(), F_OK) == 0; ++number)
      kept = folder_ / fmt::format("state.unreadable-{}", number);
    if (rename(file().c_str(), kept->c_str()) != 0) throw file_failure("renaming", file());
  }
  transaction.commit(before, {});
  return kept;
}

void Store::require_permission() const {
  create();
  struct stat status {};
  if (stat(folder_.c_str(), &status) != 0) throw file_failure("reading", folder_);
  if (status.st_uid == geteuid() || has_net_admin()) return;
  throw Failure(EPERM,
                fmt::format("{} belongs to user {}, and others need CAP_NET_ADMIN to control the device",
                            folder_.string(), status.st_uid));
}

ProfileHold Store::hold(Kind kind, ProfileId id) const {
  if (folder_.empty() || access(file().c_str(), F_OK) != 0)
    throw Failure(ENOENT, "the device has no profiles");
  auto holds = std::make_shared<const PrivateDescriptor>(open_or_make(folder_ / "holds", O_RDONLY, 0644));
  ByteLock{F_RDLCK, byte_of(kind, id)}.wait_for(*holds);
  return holds;
}

bool Store::is_held(Kind kind, ProfileId id) const {
  if (folder_.empty()) return false;
  const FileDescriptor holds(open((folder_ / "holds").c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct flock range {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte_of(kind, id), .l_len = 1
  };
  return holds && fcntl(holds.get(), F_OFD_GETLK, &range) == 0 && range.l_type == F_RDLCK;
}

void Store::create() const {
  create_with([this] {
    if (is_in_home_) open_or_make(process_folder() / ".keep", O_RDONLY, 0644);
  });
}

void Store::create_with(const std::function<void()>& make_entry) const {
  if (folder_.empty())
    throw Failure(EPERM, "there is no home to keep the device's state in; set MRC_STATE_DIR");
  for (unsigned tries = 1;; ++tries) {
    try {
      // Other programs will keep their state in the same XDG folder, which its specification makes private.
      make_folders(process_folder(), is_in_home_ ? 0700 : 0755);
      return make_entry();
    } catch (const Failure& failure) {
      // The last process to leave has just removed them.
      if (failure.code() != ENOENT || !is_in_home_ || tries == kMostTriesAtFolders) throw;
    }
  }
}

void Store::remove_if_empty() const {
  if (!is_in_home_) return;
  const fs::path host = folder_.parent_path();
  for (const fs::path& path : {process_folder(), folder_, host, host.parent_path()}) rmdir(path.c_str());
}

}  // namespace mrc::control
