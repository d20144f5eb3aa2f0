#include "tools/perf/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace mrc::perf {
namespace {

// As in a floating-point number: a bucket is an exponent and the bits that follow the leading one.
constexpr unsigned kFractionBits = 7;

constexpr size_t bucket_of(uint64_t value) {
  const auto shift = static_cast<unsigned>(std::bit_width(value >> (kFractionBits + 1)));
  return (size_t{shift} << kFractionBits) + (value >> shift);
}

constexpr uint64_t middle_of(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket >> kFractionBits, 1) - 1;
  return ((bucket - (shift << kFractionBits)) << shift) + ((uint64_t{1} << shift) >> 1);
}

static_assert(middle_of(bucket_of(255)) == 255 && middle_of(bucket_of(1024)) == 1028);

}  // namespace

Histogram::Histogram() : buckets_(bucket_of(Duration::max().count()) + 1) {}

void Histogram::add(Duration sample) {
  ++buckets_[bucket_of(sample.count())];
  ++count_;
  sum_ += sample;
  min_ = std::min(min_, sample);
  max_ = std::max(max_, sample);
}

Duration Histogram::percentile(double share) const {
  const auto rank = static_cast<uint64_t>(std::ceil(share * static_cast<double>(count_)));
  size_t bucket = 0;
  for (uint64_t seen = buckets_[0]; seen < std::min(rank, count_);) seen += buckets_[++bucket];
  return std::clamp(Duration{middle_of(bucket)}, min_, max_);
}

}  // namespace mrc::perf
