#pragma once

// series.csv, with neighbouring rows joined until a chart can show them all.

#include <cstdint>
#include <filesystem>
#include <vector>

namespace mrc::report {

struct Interval {
  double start_us = 0;
  double end_us = 0;
  double bytes = 0;
  double retransmitted = 0;
  double trimmed = 0;
  double marked = 0;
  double dropped = 0;
  double pauses = 0;
  double evs_retired = 0;
  double evs_restored = 0;
  double planes_suspected = 0;
  double planes_restored = 0;
  double peak_queue = 0;
  std::vector<double> bytes_by_plane;
  std::vector<double> bytes_by_traffic;
};

using Timeline = std::vector<Interval>;

struct TimelineShape {
  size_t planes = 0;
  size_t traffics = 0;
  size_t most_intervals = 0;  // an even number
};

Timeline read_timeline(const std::filesystem::path& path, const TimelineShape& shape);

}  // namespace mrc::report
