#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/demo/demo.hpp"

namespace mrc::demo {

// The demo as it runs: a live picture on a terminal, and elsewhere a line twice a second.
class Display {
 public:
  explicit Display(Duration expected_length);

  // For a terminal: the lines that replace the last ones.
  std::vector<std::string> draw(const View& view);
  // For elsewhere: what to append, which is often nothing.
  std::string log(const View& view);

 private:
  struct Glyphs;

  std::string paint(std::string_view colour, std::string_view text) const;
  std::string history_line() const;
  std::string plane_line(size_t number, const PlaneView& plane) const;
  std::string event_line(size_t number, const View& view) const;

  Duration expected_length_;
  const Glyphs& glyphs_;
  bool in_colour_;
  std::vector<double> history_;  // the stream's least rate in each column of time
  size_t announced_ = 0;
  Duration next_line_{};
};

}  // namespace mrc::demo
