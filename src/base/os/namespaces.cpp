#include "base/os/namespaces.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>

#include "base/core/check.hpp"

namespace mrc {
namespace {

constexpr std::array kNetworkCapabilities{CAP_NET_ADMIN, CAP_NET_RAW, CAP_NET_BIND_SERVICE};
constexpr uid_t kOrdinaryUser = 1000;

struct Capabilities {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
};

bool setting_is(const std::string& name, const std::string& value) {
  return read_file("/proc/sys/" + name) == value + '\n';
}

// The root of a default container lacks the capabilities, and that of `unshare -r` cannot change user.
bool is_real_root() {
  constexpr uint32_t kNeeded =
      CAP_TO_MASK(CAP_SYS_ADMIN) | CAP_TO_MASK(CAP_NET_ADMIN) | CAP_TO_MASK(CAP_NET_RAW);
  Capabilities held;
  return geteuid() == 0 && syscall(SYS_capget, &held.header, held.sets.data()) == 0 &&
         (held.sets[0].effective & kNeeded) == kNeeded && read_file("/proc/self/setgroups") != "deny\n";
}

std::string obstacle(std::string_view kind, int code) {
  if (code == ENOSPC) {
    return fmt::format("the system allows no more of them; raise the sysctl user.max_{}_namespaces", kind);
  }
  if (code == EINVAL) return "the kernel was built without them";
  if (code != EPERM && code != EACCES) return std::generic_category().message(code);
  if (setting_is("kernel/unprivileged_userns_clone", "0")) {
    return "they are switched off for ordinary users; use sudo, or "
           "'sudo sysctl kernel.unprivileged_userns_clone=1'";
  }
  if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    return "AppArmor denies them to ordinary users; use sudo, or "
           "'sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0'";
  }
  return "they are forbidden here, as in a chroot and most containers; start a container with --privileged";
}

// `kind` is spelt as in the sysctl's name.
[[noreturn]] void refuse(std::string_view kind, int code = errno) {
  throw Error(fmt::format("cannot make {} namespaces: {}. A lab with '--link memory' needs no namespaces",
                          kind == "net" ? "network" : kind, obstacle(kind, code)));
}

// Users keep their id, so tcpdump and its like do not try to give up a root that they are not. Nor
// can the owner have the overflow id, since every stranger on the control socket appears under it.
uid_t id_inside(uid_t outside) {
  return outside == 0 || setting_is("kernel/overflowuid", std::to_string(outside)) ? kOrdinaryUser : outside;
}

void enter_new_user_namespace() {
  const std::string users = fmt::format("{} {} 1", id_inside(geteuid()), geteuid());
  const std::string groups = fmt::format("{0} {0} 1", getegid());
  if (unshare(CLONE_NEWUSER) != 0) refuse("user");
  // A program with file capabilities has just lost them, but would still be locked out of its /proc.
  prctl(PR_SET_DUMPABLE, 1L);
  if (!write_file("/proc/self/setgroups", "deny") || !write_file("/proc/self/uid_map", users) ||
      !write_file("/proc/self/gid_map", groups)) {
    refuse("user");
  }
}

FileDescriptor current_network() {
  FileDescriptor network(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
  if (!network) throw system_failure("opening a network namespace");
  return network;
}

}  // namespace

bool isolate() {
  const bool rootless = !is_real_root();
  if (rootless) enter_new_user_namespace();
  if (unshare(CLONE_NEWNET) != 0) refuse("net");
  if (unshare(CLONE_NEWPID) != 0) refuse("pid");
  return rootless;
}

FileDescriptor make_network_namespace() {
  const InNetwork come_back(current_network());
  if (unshare(CLONE_NEWNET) != 0) refuse("net");
  return current_network();
}

InNetwork::InNetwork(const FileDescriptor& network) : home_(current_network()) {
  if (setns(network.get(), CLONE_NEWNET) != 0) throw system_failure("entering a network namespace");
}

InNetwork::~InNetwork() {
  const int status = setns(home_.get(), CLONE_NEWNET);
  MRC_CHECK(status == 0);
}

void keep_only_network_capabilities() {
  uint32_t mask = 0;
  for (const int capability : kNetworkCapabilities) mask |= CAP_TO_MASK(capability);
  Capabilities kept;
  kept.sets[0] = {.effective = mask, .permitted = mask, .inheritable = mask};
  if (syscall(SYS_capset, &kept.header, kept.sets.data()) != 0) throw system_failure("dropping capabilities");
  for (const int capability : kNetworkCapabilities) {
    if (prctl(PR_CAP_AMBIENT, long{PR_CAP_AMBIENT_RAISE}, long{capability}, 0L, 0L) != 0) {
      throw system_failure("passing on the network capabilities");
    }
  }
}

void drop_capabilities() {
  Capabilities none;
  if (syscall(SYS_capset, &none.header, none.sets.data()) == 0) prctl(PR_SET_DUMPABLE, 1L);
}

bool write_file(const std::string& path, std::string_view text) {
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
  return file && write(file.get(), text.data(), text.size()) == static_cast<ssize_t>(text.size());
}

std::string read_file(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> block;
  for (ssize_t size = 0; file && (size = read(file.get(), block.data(), block.size())) > 0;) {
    text.append(block.data(), size);
  }
  return text;
}

}  // namespace mrc
