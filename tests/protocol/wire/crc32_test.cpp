#include "protocol/wire/crc32.hpp"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace mrc::wire {
namespace {

TEST(Crc32, FollowsItsDefinitionAtEveryLengthAndAlignment) {
  std::mt19937 random{1};
  for (const size_t offset : {0, 1, 17}) {
    const auto start = static_cast<uint32_t>(random());
    uint32_t state = ~start;
    std::vector<uint8_t> bytes(offset);
    while (bytes.size() < 4400) {
      const std::vector<uint8_t> exact = bytes;  // so that a sanitizer sees any read past the end
      ASSERT_EQ(extend_crc32(start, std::span{exact}.subspan(offset)), ~state) << exact.size() - offset;
      state ^= bytes.emplace_back(static_cast<uint8_t>(random()));
      for (int bit = 0; bit < 8; ++bit) state = state >> 1 ^ (state & 1 ? kCrc32Polynomial : 0);
    }
  }
}

}  // namespace
}  // namespace mrc::wire
