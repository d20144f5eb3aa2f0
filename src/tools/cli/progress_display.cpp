#include "tools/cli/progress_display.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string_view>

#include "tools/cli/output.hpp"

namespace mrc::cli {
namespace {

constexpr std::string_view kEraseToEndOfLine = "\x1b[K";
constexpr std::string_view kToTopLeft = "\x1b[H";
constexpr std::string_view kEraseBelow = "\x1b[J";

bool is_capable_terminal() {
  const char* kind = secure_getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

// A job in the background must not draw over the shell's prompt.
bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

winsize terminal_size() {
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0;
  return known ? size : winsize{.ws_row = 24, .ws_col = 80};
}

// A UTF-8 character takes one column. Colour codes take none and are all kept, so that none stays on.
std::string cut_to_width(std::string_view line, size_t width) {
  std::string result;
  size_t columns = 0;
  bool in_code = false;
  for (const char byte : line) {
    in_code = in_code || byte == '\x1b';
    if (!in_code && (byte & 0xc0) != 0x80) ++columns;
    if (in_code || columns <= width) result += byte;
    in_code = in_code && byte != 'm';
  }
  return result;
}

// Half a number would pass for a smaller one.
std::string cut_between_words(const std::string& line, size_t width) {
  const std::string kept = cut_to_width(line, width);
  return kept == line ? line : kept.substr(0, kept.rfind(' ') + 1) + '>';
}

}  // namespace

ProgressDisplay::ProgressDisplay() : on_terminal_(is_capable_terminal()) {}

void ProgressDisplay::show(const std::vector<std::string>& lines) {
  if (!on_terminal_ || (lines.empty() && lines_shown_ == 0) || is_in_background()) return;
  const winsize size = terminal_size();
  std::string frame = lines_shown_ > 1 ? fmt::format("\r\x1b[{}A", lines_shown_ - 1) : "\r";
  lines_shown_ = std::min<size_t>(lines.size(), size.ws_row);
  for (size_t row = 0; row < lines_shown_; ++row) {
    if (row > 0) frame.append(kEraseToEndOfLine).push_back('\n');
    frame.append(cut_to_width(lines[row], size.ws_col - 1U));
  }
  put(stderr, frame.append(kEraseBelow));
}

void ProgressDisplay::fill_screen(const std::string& text) const {
  if (!on_terminal_ || is_in_background()) return;
  const winsize size = terminal_size();
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  // The last row is the cursor's.
  if (const size_t rows = std::max(size.ws_row - 1, 1); lines.size() > rows) {
    lines[rows - 1] = fmt::format("({} more lines)", lines.size() - rows + 1);
    lines.resize(rows);
  }
  std::string frame(kToTopLeft);
  for (const std::string& line : lines)
    frame.append(cut_between_words(line, size.ws_col - 1U)).append(kEraseToEndOfLine).push_back('\n');
  put(stderr, frame.append(kEraseBelow));
}

}  // namespace mrc::cli
