#include "device/datapath/sack_threshold.hpp"

#include <gtest/gtest.h>

namespace mrc::device {
namespace {

TEST(SackThreshold, RisesWithTheRateWhileOneBitmapCoversIt) {
  SackThreshold threshold;
  Time now{};
  uint64_t bytes = 0;
  uint64_t packets = 0;
  const auto after = [&](Duration time, uint64_t count, uint64_t size) {
    return threshold.update(now += time, bytes += count * size, packets += count);
  };
  EXPECT_EQ(after(1ms, 100, 4096), SackThreshold::kLeast);
  EXPECT_NEAR(after(1ms, 300, 4096), 30 * 4096, 1);
  EXPECT_NEAR(after(1ms, 5000, 4096), 58 * 4096, 1);
  EXPECT_EQ(after(1ms, 5000, 1024), SackThreshold::kLeast);
  EXPECT_EQ(after(1s, 5000, 4096), SackThreshold::kLeast);
  EXPECT_EQ(after(0s, 0, 0), SackThreshold::kLeast);
}

}  // namespace
}  // namespace mrc::device
