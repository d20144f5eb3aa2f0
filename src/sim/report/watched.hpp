#pragma once

// watched_ports.csv and watched_flows.csv, read back.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace mrc::report {

// One port or flow.
struct Trace {
  struct Step {
    double start_us = 0;
    double end_us = 0;
    std::vector<double> values;  // by quantity; NaN where there is none
  };

  std::string name;
  std::vector<Step> steps;
};

struct WatchedTable {
  std::vector<Trace> traces;
  uint64_t rows = 0;
};

// The order of a Step's values.
enum class PortQuantity : uint8_t { queue, rate };
enum class FlowQuantity : uint8_t { goodput, window, in_flight, rtt, rate_limit };

// Rows are joined into steps of at least `step_us`. Both throw BadInput with the file, the line and the
// cause.
WatchedTable read_watched_ports(const std::filesystem::path& path, double step_us);
WatchedTable read_watched_flows(const std::filesystem::path& path, double step_us);

}  // namespace mrc::report
