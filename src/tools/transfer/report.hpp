#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "base/text/json.hpp"
#include "tools/transfer/stream.hpp"

namespace mrc::cli {

// "1.2 GiB of 4 GiB (30%)  1.9 Gb/s  12 s left  7 of 8 planes", with the rate of the last second or two.
class TransferProgress {
 public:
  std::string line(const transfer::Progress& progress);

 private:
  struct Sample {
    Duration elapsed{};
    uint64_t bytes = 0;
  };
  std::deque<Sample> recent_{Sample{}};
};

std::string transfer_text(std::string_view verb, const transfer::Summary& summary);
Json transfer_json(const transfer::Summary& summary);

}  // namespace mrc::cli
