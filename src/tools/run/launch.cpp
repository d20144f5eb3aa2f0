#include "tools/run/launch.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <tuple>

#include "device/encryption/choice.hpp"
#include "device/planes/peer_addresses.hpp"
#include "softmrc/device.hpp"
#include "tools/run/own_verbs_library.hpp"

namespace mrc::run {
namespace {

namespace fs = std::filesystem;

fs::path verbs_folder() {
  const fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* libraries : {MRC_LIBRARIES_FROM_PROGRAMS, "../lib"}) {
    fs::path folder = (programs / libraries / "softmrc").lexically_normal();
    if (!fs::exists(folder / "libibverbs.so.1")) continue;
    if (folder.string().find_first_of(":;") == std::string::npos) return folder;
    throw Error(
        fmt::format("the loader cannot search {}, because of the ':' or ';' in its name", folder.string()));
  }
  throw Error(
      fmt::format("lib/softmrc/libibverbs.so.1 is not beside {}; 'make' builds it", programs.string()));
}

void put_first(const char* variable, const std::string& entry) {
  const char* const rest = std::getenv(variable);
  setenv(variable, (rest != nullptr && *rest != '\0' ? entry + ":" + rest : entry).c_str(), 1);
}

void preload(const fs::path& library) {
  if (library.string().find_first_of(" :") != std::string::npos)
    throw Error(fmt::format("the loader cannot preload {}, because of the space or ':' in its name",
                            library.string()));
  put_first("LD_PRELOAD", library);
}

// Ours falls back on the system's library. A program that comes with another needs that one's newer and
// private symbols, and may have an RPATH that would find it first.
void interpose_verbs(const std::string& program, bool always_preload) {
  const fs::path ours = verbs_folder() / "libibverbs.so.1";
  const std::optional<fs::path> own = own_verbs_library(program);
  std::error_code ignored;
  const bool has_own =
      own && !fs::equivalent(*own, MRC_SYSTEM_IBVERBS, ignored) && !fs::equivalent(*own, ours, ignored);
  if (has_own) preload(*own);
  if (has_own || always_preload) preload(ours);
  put_first("LD_LIBRARY_PATH", ours.parent_path());
}

void describe_device(const Launch& launch) {
  if (!launch.planes.empty() && !launch.routes.empty())
    throw BadInput("give --planes or --routes, not both: a route file names its own ports");
  if (!launch.planes.empty()) setenv("MRC_PLANES", fmt::to_string(fmt::join(launch.planes, ",")).c_str(), 1);
  if (!launch.routes.empty()) unsetenv("MRC_PLANES");
  if (!launch.routes.empty()) setenv("MRC_ROUTES", fs::absolute(launch.routes).c_str(), 1);
  if (!launch.peers.empty()) setenv("MRC_PEERS", fs::absolute(launch.peers).c_str(), 1);
  // A mistake is reported here, rather than by a program that only sees no device.
  const DeviceOptions device = DeviceOptions::from_environment().value_or(DeviceOptions{});
  const std::vector<device::LocalPlane> planes = device::planes_of(device);
  device::encrypts_without_rendezvous(device, planes);
  device::PeerAddresses::from_environment(planes);
}

}  // namespace

int become(Launch launch) {
  describe_device(launch);
  interpose_verbs(launch.command.front(), launch.preload);

  std::vector<char*> words(launch.command.size() + 1);
  std::transform(launch.command.begin(), launch.command.end(), words.begin(),
                 [](std::string& word) { return word.data(); });
  for (const int number : {SIGPIPE, SIGXFSZ}) std::ignore = std::signal(number, SIG_DFL);
  execvp(words.front(), words.data());
  return errno;
}

}  // namespace mrc::run
