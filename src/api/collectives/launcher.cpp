// What torchrun, mpirun and srun tell a process about its job.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/core/number.hpp"
#include "base/core/random.hpp"
#include "base/core/suggest.hpp"
#include "base/os/host_port.hpp"
#include "softmrc/group.hpp"

namespace mrc {
namespace {

// The names of a launcher's variables.
struct Launcher {
  const char* rank;
  const char* size;
  const char* ranks_on_host;
  std::array<const char*, 2> job;
};

// The innermost first: srun may start mpirun, and either may start torchrun.
constexpr std::array<Launcher, 4> kLaunchers{{
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", {"MASTER_PORT", "TORCHELASTIC_RUN_ID"}},
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
}};

std::string launcher_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

int launcher_number(const char* name, int least, int most) {
  const std::string text = launcher_variable(name);
  const auto number = to_number<int>(text);
  if (!number || *number < least || *number > most)
    throw BadInput(
        fmt::format("{} is {}, but must be a number from {} to {}", name, in_quotes(text), least, most));
  return *number;
}

// "gpu[07-09,12]-ib,cpu1" begins with gpu07-ib.
std::string first_of_node_list(std::string_view list) {
  std::string name;
  bool in_brackets = false;
  bool skipping = false;
  for (const char letter : list) {
    if (letter == ',' && !in_brackets) break;
    if (letter == '[' || letter == ']') {
      in_brackets = letter == '[';
      skipping = false;
      continue;
    }
    skipping = skipping || (in_brackets && (letter == ',' || letter == '-'));
    if (!skipping) name += letter;
  }
  return name;
}

// Jobs that share a host get ports of their own, below those that the kernel hands out.
uint16_t port_of_job(const std::string& job) {
  uint64_t hash = 0;
  for (const char letter : job) hash = mix(hash + static_cast<uint8_t>(letter));
  return static_cast<uint16_t>(20'000 + hash % 9'000);
}

std::string meeting_place_of(const Launcher& launcher, const std::string& job) {
  std::string host = launcher_variable("MRC_MEET");
  const bool has_port =
      host.find("]:") != std::string::npos || std::count(host.begin(), host.end(), ':') == 1;
  if (has_port) return host;
  if (host.empty() && launcher_variable(launcher.ranks_on_host) == launcher_variable(launcher.size))
    host = "127.0.0.1";
  if (host.empty()) host = launcher_variable("MASTER_ADDR");
  if (host.empty()) host = first_of_node_list(launcher_variable("SLURM_STEP_NODELIST"));
  if (host.empty()) return "";
  host = parse_host_port(host).host;
  if (host.find(':') != std::string::npos) host = "[" + host + "]";
  return fmt::format("{}:{}", host, port_of_job(job));
}

}  // namespace

std::optional<GroupOptions> GroupOptions::from_launcher() {
  for (const Launcher& launcher : kLaunchers) {
    if (launcher_variable(launcher.size).empty()) continue;
    GroupOptions options;
    options.size = launcher_number(launcher.size, 1, kMaxRanks);
    options.rank = launcher_number(launcher.rank, 0, options.size - 1);
    options.job = launcher_variable(launcher.job[0]) + "/" + launcher_variable(launcher.job[1]);
    options.meeting_place = meeting_place_of(launcher, options.job);
    return options;
  }
  return std::nullopt;
}

}  // namespace mrc
