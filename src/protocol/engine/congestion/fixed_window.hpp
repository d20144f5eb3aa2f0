#pragma once

#include <string_view>

#include "protocol/engine/congestion/controller.hpp"

namespace mrc::engine {

// No congestion control: the window stays at its largest.
class FixedWindow : public Controller {
 public:
  static constexpr std::string_view kName = "none";

  FixedWindow(Time /*now*/, const Pipe& pipe) : window_(pipe.max_window) {}
  void retune(const Pipe& pipe) { window_ = pipe.max_window; }
  double window() const { return window_; }

 private:
  double window_;
};

}  // namespace mrc::engine
