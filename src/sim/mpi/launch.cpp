#include "sim/mpi/launch.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "softmrc/error.hpp"

namespace mrc::mpi {
namespace {

struct Launch {
  uint32_t process = 0;
  uint32_t size = 1;
};

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<uint32_t> number_in(const char* name) {
  const std::string_view text = variable(name);
  uint32_t number = 0;
  const bool is_number = std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc{};
  return is_number ? std::optional{number} : std::nullopt;
}

Launch launch() {
  // Open MPI's mpirun; MPICH's, or srun --mpi=pmi2; and srun --mpi=pmix.
  constexpr std::array<std::pair<const char*, const char*>, 3> kNames{{
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"PMI_RANK", "PMI_SIZE"},
      {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
  }};
  if (variable("MRC_MPI") == "off") return {};
  for (const auto& [number_name, size_name] : kNames) {
    const std::optional<uint32_t> process = number_in(number_name);
    const std::optional<uint32_t> size = number_in(size_name);
    if (process && size) return {*process, *size};
  }
  return {};
}

[[noreturn]] void refuse(std::string_view cause) {
  throw BadInput(fmt::format("started as one of {} ranks, but {}. With MRC_MPI=off each would run by itself",
                             launch().size, cause));
}

#ifdef MRC_MPI_LIBRARY
std::filesystem::path module_path() {
  const std::filesystem::path programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  for (const char* libraries : {MRC_LIBRARIES_FROM_PROGRAMS, "../lib"}) {
    std::filesystem::path path = (programs / libraries / "softmrc/mpi.so").lexically_normal();
    if (std::filesystem::exists(path)) return path;
  }
  refuse(fmt::format("lib/softmrc/mpi.so is not beside {}", programs.string()));
}

// Neither is ever unloaded. The module finds MPI's symbols among the global ones, and so do MPI's plug-ins.
std::unique_ptr<Backend> load_backend() {
  const std::filesystem::path library = MRC_MPI_LIBRARY;
  if (dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr &&
      dlopen(library.filename().c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
    refuse(fmt::format("Open MPI cannot be loaded ({}); install openmpi-bin", dlerror()));
  void* const module = dlopen(module_path().c_str(), RTLD_NOW);
  void* const entry = module != nullptr ? dlsym(module, "softmrc_new_mpi_backend") : nullptr;
  if (entry == nullptr) refuse(dlerror());
  return std::unique_ptr<Backend>{reinterpret_cast<decltype(&softmrc_new_mpi_backend)>(entry)()};
}
#else
std::unique_ptr<Backend> load_backend() {
  refuse("this mrc was built without MPI; install libopenmpi-dev and build it again");
}
#endif

}  // namespace

bool launched_as_follower() { return launch().process > 0; }

Communicator join_launched() {
  if (launch().size <= 1) return {};
  Communicator processes{load_backend()};
  if (processes.size() != launch().size) refuse("Open MPI does not know this launcher; use its own mpirun");
  return processes;
}

}  // namespace mrc::mpi
