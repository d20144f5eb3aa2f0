#include "sim/simulate.hpp"

#include <sys/resource.h>

#include <chrono>

#include "sim/mrc/mrc_network.hpp"
#include "sim/network.hpp"
#include "sim/roce/roce_network.hpp"

namespace mrc::sim {
namespace {

// Of the whole process.
results::Run usage_so_far() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  return {.wall_s = to_seconds(std::chrono::steady_clock::now().time_since_epoch()),
          .cpu_s = seconds(usage.ru_utime) + seconds(usage.ru_stime),
          .peak_mib = static_cast<double>(usage.ru_maxrss) / 1024};
}

// It stays reachable, so that a leak checker has nothing to report.
void abandon(std::unique_ptr<Network> network) {
  [[maybe_unused]] static Network* volatile kept = network.release();
}

}  // namespace

results::Results simulate(const scenario::Scenario& scenario, const Options& options) {
  const results::Run before = usage_so_far();
  World world{scenario, options};
  const bool is_roce = scenario.transport.kind == scenario::TransportKind::roce;
  std::unique_ptr<Network> network = is_roce ? make_roce_network(world) : make_mrc_network(world);
  results::Results results = run(world, *network);
  if (options.last_in_process) abandon(std::move(network));
  network.reset();
  const results::Run after = usage_so_far();
  results.run = {after.wall_s - before.wall_s, after.cpu_s - before.cpu_s, after.peak_mib,
                 static_cast<unsigned>(world.tallies.size())};
  return results;
}

}  // namespace mrc::sim
