#pragma once

// Where a device's state lives: a folder that every process on the device finds by itself.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/control/state.hpp"

namespace mrc::control {

// The folder of all this host's devices: $MRC_STATE_DIR, else softmrc/HOSTNAME in the XDG state folder.
// Empty if the environment names no home either.
std::filesystem::path state_root();

// While it lasts, no process can take the profile offline. A crash ends it, and a forked child has no part.
using ProfileHold = std::shared_ptr<const void>;

// Every call throws Failure. A file that is damaged or of a later format gives EIO, and is left as it is.
class Store {
 public:
  enum class Kind : uint8_t { ev, cc };

  // A device is named by its address on plane 0. Nothing is touched yet.
  explicit Store(const IpAddress& device, const std::filesystem::path& root = state_root());
  // Those that have a folder.
  static std::vector<Store> all(const std::filesystem::path& root = state_root());

  const IpAddress& device() const { return device_; }
  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path file() const { return folder_ / "state.toml"; }
  std::filesystem::path process_folder() const { return folder_ / "processes"; }

  // With no file, the defaults.
  State read() const;
  std::optional<std::string> read_text() const;

  // Runs `edit` on the state and stores the result, with other writers locked out. If it throws nothing is
  // stored, unless that is an EntryFailure. EPERM: the caller is not the folder's owner and lacks
  // CAP_NET_ADMIN. EBUSY: a profile that is held would go offline, or have its EVs moved between ports.
  void change(const std::function<void(State&)>& edit) const;
  // Back to the defaults. A file that cannot be read is put aside, and its new name returned.
  std::optional<std::filesystem::path> reset() const;
  // What change() checks first, for operations that change nothing stored.
  void require_permission() const;

  // Only a state read after this tells whether the profile is online.
  ProfileHold hold(Kind kind, ProfileId id) const;
  bool is_held(Kind kind, ProfileId id) const;

  // Makes the folders for good, for whoever owns the device's.
  void create() const;
  // Makes them for as long as the entry lasts that `make_entry` puts in the process folder.
  void create_with(const std::function<void()>& make_entry) const;
  // So that a program which only moved data leaves nothing in the home. A named folder stays as it is.
  void remove_if_empty() const;

 private:
  IpAddress device_;
  std::filesystem::path folder_;
  bool is_in_home_;
};

}  // namespace mrc::control
