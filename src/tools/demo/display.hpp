#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/progress_display.hpp"
#include "tools/demo/demo.hpp"

namespace mrc::cli {

// The demo as it runs: a live picture on a terminal, and elsewhere a line twice a second.
class DemoView {
 public:
  explicit DemoView(Duration expected_length);

  void show(const demo::View& view);

 private:
  struct Glyphs;

  std::string paint(std::string_view colour, std::string_view text) const;
  std::string history_line() const;
  std::string plane_line(size_t number, const demo::PlaneView& plane) const;
  std::string event_line(size_t number, const demo::View& view) const;
  void draw(const demo::View& view);
  void log(const demo::View& view);

  ProgressDisplay display_;
  Duration expected_length_;
  const Glyphs& glyphs_;
  bool in_colour_;
  std::vector<double> history_;  // the stream's least rate in each column of time
  size_t announced_ = 0;
  Duration next_line_{};
};

}  // namespace mrc::cli
