#pragma once

// Whether this machine can afford a run.

#include <filesystem>
#include <string>

#include "sim/simulator/simulate.hpp"

namespace mrc::sim {

struct Budget {
  double memory_bytes = 0;
  std::string memory_source;       // what sets that: "available on this machine"
  double cpu_seconds = 24 * 3600;  // of each process
};

// The least of the machine's available memory, the room in our control groups and the limit on address
// space. The first two are divided among the processes on the machine. /proc and /sys are read under `root`.
Budget machine_budget(const std::filesystem::path& root = "/", uint32_t processes_here = 1);

// The cores that this process may run on, or as many as its control groups give it time for.
unsigned usable_cores(const std::filesystem::path& root = "/");

// Throws BadInput with the estimate and what to change.
void check_budget(const Estimate& estimate, const Budget& budget);

// "about 33 million data packets, 4.1 GiB of memory and 28 s of CPU time"
std::string to_string(const Estimate& estimate);

}  // namespace mrc::sim
