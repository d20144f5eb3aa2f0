#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "sim/report/chart_page.hpp"

namespace mrc::report {

// Any number of amounts in little memory: those within 0.1% of each other share a bin.
class Histogram {
 public:
  void add(double amount);

  uint64_t count() const { return count_; }

  // The percentage of `population` that is at or below each x, as a few hundred steps that keep the shape
  // along both axes, and so the tail too.
  std::vector<Point> cumulative(uint64_t population) const;

 private:
  struct Bin {
    double largest = 0;
    uint64_t count = 0;
  };

  std::unordered_map<uint64_t, Bin> bins_;
  uint64_t count_ = 0;
};

}  // namespace mrc::report
