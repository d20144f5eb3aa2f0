#pragma once

#include <chrono>
#include <string>

#include "tools/cli/output.hpp"
#include "tools/cli/progress_display.hpp"

namespace mrc::cli {

// How far a long job has come and how long it will still take: redrawn on a terminal, and elsewhere a plain
// line every ten seconds.
class TimedProgress {
 public:
  explicit TimedProgress(const Output& output) : output_(output) {}

  // `share` is from 0 to 1.
  void show(double share, const std::string& detail);

 private:
  const Output& output_;
  ProgressDisplay display_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point last_line_ = start_;
};

}  // namespace mrc::cli
