#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/core/time.hpp"

namespace mrc::perf {

// Any number of durations in fixed memory. Percentiles are within 0.4%; the rest is exact.
class Histogram {
 public:
  Histogram();

  void add(Duration sample);

  uint64_t count() const { return count_; }

  // These need at least one sample.
  Duration min() const { return min_; }
  Duration max() const { return max_; }
  Duration mean() const { return sum_ / static_cast<Duration::rep>(count_); }
  // The least sample that `share` of all samples do not exceed.
  Duration percentile(double share) const;

 private:
  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
  Duration sum_{};
  Duration min_ = Duration::max();
  Duration max_{};
};

}  // namespace mrc::perf
