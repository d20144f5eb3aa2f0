#include "tools/cli/sim_progress.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/core/time.hpp"
#include "base/text/words.hpp"

namespace mrc::cli {
namespace {

// "42%, DETAIL, about 12 s left"
std::string progress_line(double share, double elapsed_seconds, const std::string& detail) {
  std::string line = fmt::format("{:.0f}%, {}", std::floor(share * 100), detail);
  if (share > 0 && share < 1)
    line +=
        fmt::format(", about {} left", format_long_time(std::ceil(elapsed_seconds * (1 - share) / share)));
  return line;
}

}  // namespace

void TimedProgress::show(double share, const std::string& detail) {
  const auto now = std::chrono::steady_clock::now();
  const std::string line = progress_line(share, to_seconds(now - start_), detail);
  if (display_.on_terminal()) return display_.show_line(line);
  if (now - last_line_ < 10s) return;
  last_line_ = now;
  output_.note(line);
}

}  // namespace mrc::cli
