#include "sim/report/histogram.hpp"

#include <algorithm>
#include <bit>

namespace mrc::report {

void Histogram::add(double amount) {
  constexpr int kBitsDropped = 42;  // leaves the exponent and ten bits of the fraction
  Bin& bin = bins_[std::bit_cast<uint64_t>(amount) >> kBitsDropped];
  bin.largest = std::max(bin.largest, amount);
  ++bin.count;
  ++count_;
}

std::vector<Point> Histogram::cumulative(uint64_t population) const {
  if (bins_.empty()) return {};
  std::vector<Bin> bins;
  bins.reserve(bins_.size());
  for (const auto& [key, bin] : bins_) bins.push_back(bin);
  std::sort(bins.begin(), bins.end(), [](const Bin& a, const Bin& b) { return a.largest < b.largest; });

  constexpr double kSteps = 150;
  const double least_advance = (bins.back().largest - bins.front().largest) / kSteps;
  std::vector<Point> points{{bins.front().largest, 0}};
  uint64_t below = 0;
  for (const Bin& bin : bins) {
    below += bin.count;
    const Point point{bin.largest, 100 * static_cast<double>(below) / static_cast<double>(population)};
    if (below == count_ || point.y - points.back().y >= 100 / kSteps ||
        point.x - points.back().x >= least_advance)
      points.push_back(point);
  }
  return points;
}

}  // namespace mrc::report
