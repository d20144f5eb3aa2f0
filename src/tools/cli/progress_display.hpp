#pragma once

#include <string>
#include <vector>

namespace mrc::cli {

// Lines on standard error that are redrawn in place, and erased at the end. Unless standard error
// is a terminal it shows nothing.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { clear(); }

  bool on_terminal() const { return on_terminal_; }

  // Lines are cut to the terminal's width.
  void show(const std::vector<std::string>& lines);
  void show_line(const std::string& line) { show({line}); }

  // Takes the whole screen instead, and stays there at the end. It marks what does not fit, and recovers from
  // keys and from a change of size.
  void fill_screen(const std::string& text) const;

  // Call before printing anything else.
  void clear() { show({}); }

 private:
  bool on_terminal_;
  size_t lines_shown_ = 0;
};

}  // namespace mrc::cli
