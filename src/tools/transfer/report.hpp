#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "base/text/json.hpp"
#include "tools/transfer/stream.hpp"

namespace mrc::transfer {

// "1.2 GiB of 4 GiB (30%)  1.9 Gb/s  12 s left  7 of 8 planes", with the rate of the last second or two.
class ProgressLine {
 public:
  std::string line(const Progress& progress);

 private:
  struct Sample {
    Duration elapsed{};
    uint64_t bytes = 0;
  };
  std::deque<Sample> recent_{Sample{}};
};

std::string summary_text(std::string_view verb, const Summary& summary);
Json summary_json(const Summary& summary);

}  // namespace mrc::transfer
