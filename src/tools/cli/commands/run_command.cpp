#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "device/encryption/choice.hpp"
#include "device/planes/peer_addresses.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/run/own_verbs_library.hpp"

namespace mrc::cli {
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

class RunCommand : public Command {
 public:
  void declare(Options& options) override {
    options.list("--planes", "A,B,...",
                 "This host's address or interface on each plane, in the same order on every host\n"
                 "(default: MRC_PLANES, else MRC_ROUTES, else loopback)",
                 planes_);
    options.path("--routes", "FILE", "This node's route file: send whole frames, with SRv6 and trims",
                 routes_);
    options.path("--peers", "FILE",
                 "Hosts whose addresses are not as far from ours on every plane (default: MRC_PEERS)",
                 peers_);
    options.add("--encryption", "on|off",
                "Encrypt, with keys agreed from MRC_TOKEN\n"
                "(default: MRC_ENCRYPTION, else on if MRC_TOKEN is set and the planes are not loopback)",
                [](const std::string& text) {
                  device::parse_encryption(text);
                  setenv("MRC_ENCRYPTION", text.c_str(), 1);
                });
    options.flag("--preload", "For a script that starts a program whose RPATH names another libibverbs",
                 preload_);
    options.program(command_);
    options.footer(
        "The program follows '--':  mrc run -- ibv_devinfo\nIt sees one device, mrc0, and takes this "
        "command's place.");
  }

  Exit run(const Output& output) override {
    if (command_.empty()) throw BadInput("name a program: mrc run -- PROGRAM...");
    describe_device();
    interpose_verbs(command_.front(), preload_);

    std::vector<char*> words(command_.size() + 1);
    std::transform(command_.begin(), command_.end(), words.begin(),
                   [](std::string& word) { return word.data(); });
    for (const int number : {SIGPIPE, SIGXFSZ}) std::ignore = std::signal(number, SIG_DFL);
    execvp(words.front(), words.data());
    const int code = errno;
    output.failure(
        fmt::format("{}: {}", command_.front(), code == ENOENT ? "no such program" : std::strerror(code)));
    std::exit(code == ENOENT ? 127 : 126);  // as a shell does
  }

  bool stdout_is_data() const override { return true; }

 private:
  void describe_device() const {
    if (!planes_.empty() && !routes_.empty())
      throw BadInput("give --planes or --routes, not both: a route file names its own ports");
    if (!planes_.empty()) setenv("MRC_PLANES", fmt::to_string(fmt::join(planes_, ",")).c_str(), 1);
    if (!routes_.empty()) unsetenv("MRC_PLANES");
    if (!routes_.empty()) setenv("MRC_ROUTES", fs::absolute(routes_).c_str(), 1);
    if (!peers_.empty()) setenv("MRC_PEERS", fs::absolute(peers_).c_str(), 1);
    // A mistake is reported here, rather than by a program that only sees no device.
    const DeviceOptions device = DeviceOptions::from_environment().value_or(DeviceOptions{});
    const std::vector<device::LocalPlane> planes = device::planes_of(device);
    device::encrypts_without_rendezvous(device, planes);
    device::PeerAddresses::from_environment(planes);
  }

  std::vector<std::string> planes_;
  std::string routes_;
  std::string peers_;
  bool preload_ = false;
  std::vector<std::string> command_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace mrc::cli
