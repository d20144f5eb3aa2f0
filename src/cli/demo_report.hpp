#pragma once

#include <string>

#include "cli/json.hpp"
#include "cli/progress_display.hpp"
#include "stream/demo.hpp"

namespace mrc::cli {

std::string demo_introduction();

// A live bar for each plane on a terminal, and elsewhere a line twice a second.
class DemoProgress {
 public:
  void show(const stream::demo::View& view);

 private:
  void announce(const stream::demo::View& view);
  void draw(const stream::demo::View& view);
  void log(const stream::demo::View& view);

  ProgressDisplay display_;
  stream::demo::Phase phase_ = stream::demo::Phase::healthy;
  double full_scale_ = 1;
  Duration next_line_{};
};

std::string demo_text(const stream::demo::Result& result);
Json demo_json(const stream::demo::Result& result);

}  // namespace mrc::cli
