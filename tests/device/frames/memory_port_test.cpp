#include <gmock/gmock.h>
#include <sys/mman.h>

#include <thread>

#include "base/core/random.hpp"
#include "device/frames/frames.hpp"
#include "device/links/frames/memory_port.hpp"

namespace mrc::test {
namespace {

using device::MemoryCable;
using device::MemoryPort;
using device::MemoryRing;

constexpr uint32_t kMtu = 4288;
constexpr uint32_t kLargest = kMtu + device::kLinkHeaderRoom;

Bytes numbered(uint32_t number) {
  Random random(number);
  Bytes frame(1 + random.below(random.chance(0.5) ? 128 : kLargest), static_cast<uint8_t>(number));
  frame.back() = static_cast<uint8_t>(number >> 8);
  return frame;
}

class Cable : public testing::Test {
 protected:
  device::CableLayout& layout() const { return *reinterpret_cast<device::CableLayout*>(memory_.data()); }

  MemoryCable cable_ = MemoryCable::make(kMtu);
  device::Mapping memory_{cable_.memory.get(), sizeof(device::CableLayout), "the cable"};
  MemoryPort nic_{cable_, MemoryCable::nic_end};
  MemoryPort leaf_{cable_, MemoryCable::switch_end};
};

TEST_F(Cable, CarriesEachWayOnlyWhatWasFlushed) {
  put(nic_, {1, 2, 3});
  put(leaf_, {4});
  EXPECT_THAT(take_all(leaf_), testing::IsEmpty());
  nic_.flush();
  leaf_.flush();
  EXPECT_THAT(take_all(leaf_), testing::ElementsAre(Bytes{1, 2, 3}));
  EXPECT_THAT(take_all(nic_), testing::ElementsAre(Bytes{4}));
}

TEST_F(Cable, HoldsItsStatedCapacityAndThenRefuses) {
  for (const size_t size : {size_t{kLargest}, size_t{1}, size_t{kLargest}}) {
    uint32_t taken = 0;
    while (put(nic_, Bytes(size, static_cast<uint8_t>(taken)))) ++taken;
    EXPECT_GE(taken, leaf_.capacity());
    nic_.flush();
    const std::vector<Bytes> frames = take_all(leaf_);
    ASSERT_EQ(frames.size(), taken);
    for (uint32_t index = 0; index < taken; ++index)
      ASSERT_EQ(frames[index], Bytes(size, static_cast<uint8_t>(index)));
  }
}

TEST_F(Cable, KeepsAReceivedFrameUntilTheNextCall) {
  put(nic_, Bytes(kLargest, 7));
  nic_.flush();
  std::array<std::span<const uint8_t>, 1> held;
  ASSERT_EQ(leaf_.receive(held), 1U);
  while (put(nic_, Bytes(kLargest, 9))) nic_.flush();
  EXPECT_THAT(held[0], testing::Each(7));
}

TEST_F(Cable, TouchesLittleMemoryWhileTheReaderKeepsUp) {
  const uint8_t* const first = nic_.reserve().data();
  for (int round = 0; round < 5000; ++round) {
    ASSERT_LT(nic_.reserve().data() - first, 2 * MemoryRing::kBlockSize);
    put(nic_, Bytes(kLargest));
    nic_.flush();
    take_all(leaf_);
  }
}

TEST_F(Cable, RingsOnlyForASleeperAndFallsSilentAgain) {
  const auto send = [this] {
    put(nic_, {1});
    nic_.flush();
  };
  send();
  EXPECT_FALSE(rings(leaf_));
  EXPECT_FALSE(leaf_.prepare_to_sleep());
  take_all(leaf_);
  ASSERT_TRUE(leaf_.prepare_to_sleep());
  send();
  EXPECT_TRUE(rings(leaf_));
  take_all(leaf_);
  ASSERT_TRUE(leaf_.prepare_to_sleep());
  EXPECT_FALSE(rings(leaf_));
}

TEST_F(Cable, LosesNoFrameAndNoWakeUpBetweenThreads) {
  constexpr uint32_t kFrames = 30'000;
  const std::jthread writer([this] {
    Random random(1);
    for (uint32_t number = 0; number < kFrames; ++number) {
      while (!put(nic_, numbered(number))) nic_.flush();
      if (random.chance(0.3)) nic_.flush();
    }
    nic_.flush();
  });
  uint32_t wrong = 0;
  for (uint32_t number = 0; number < kFrames;) {
    const std::vector<Bytes> frames = await(leaf_, 1);
    ASSERT_FALSE(frames.empty());
    for (const Bytes& frame : frames) wrong += frame != numbered(number++) ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0U);
}

TEST_F(Cable, TellsTheNicOfCarrierAndOverflows) {
  ASSERT_TRUE(nic_.prepare_to_sleep());
  leaf_.set_carrier(false);
  EXPECT_TRUE(rings(nic_));
  EXPECT_FALSE(nic_.carrier());
  take_all(nic_);
  EXPECT_FALSE(nic_.prepare_to_sleep());
  EXPECT_TRUE(nic_.prepare_to_sleep());
  leaf_.count_overflow();
  EXPECT_EQ(nic_.overflows(), 1U);
  EXPECT_EQ(leaf_.overflows(), 0U);
}

TEST_F(Cable, StaysInItsMemoryWhateverTheOtherEndWrites) {
  MemoryRing& inward = layout().rings[MemoryCable::switch_end];
  MemoryRing& outward = layout().rings[MemoryCable::nic_end];
  // The port has its own mapping, in which the first frame of each ring marks the ring's start.
  const uint8_t* const outward_start = leaf_.reserve().data();
  put(nic_, {1});
  nic_.flush();
  std::array<std::span<const uint8_t>, 16> frames;
  ASSERT_EQ(leaf_.receive(frames), 1U);
  const uint8_t* const inward_start = frames[0].data();
  const auto inside = [](std::span<const uint8_t> frame, const uint8_t* start) {
    return frame.size() <= kLargest && frame.data() >= start &&
           frame.data() - start + frame.size() <= sizeof(MemoryRing::bytes);
  };

  Random random(2);
  size_t accepted = 0;
  for (uint32_t written = 1; written < 20'000; ++written) {
    const uint64_t offset =
        random.chance(0.5) ? sizeof inward.bytes - random.below(2 * kLargest) : random.next();
    inward.entries[written % MemoryRing::kEntries] = offset << 32 | random.below(2 * kLargest);
    inward.written = random.chance(0.9) ? written + 1 : static_cast<uint32_t>(random.next());
    outward.released = random.chance(0.9) ? written - random.below(4) : static_cast<uint32_t>(random.next());
    const size_t count = leaf_.receive(frames);
    for (const auto frame : std::span(frames).first(count)) ASSERT_TRUE(inside(frame, inward_start));
    accepted += count;
    if (const auto room = leaf_.reserve(); !room.empty()) {
      ASSERT_TRUE(inside(room, outward_start));
      leaf_.commit(room.size());
      leaf_.flush();
    }
  }
  EXPECT_GT(accepted, 0U);
}

TEST(MemoryPort, RefusesMemoryThatCouldShrinkAndAnAbsurdMtu) {
  MemoryCable cable = MemoryCable::make(kMtu);
  EXPECT_NE(ftruncate(cable.memory.get(), 0), 0);
  cable.memory = FileDescriptor(memfd_create("unsealed", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(cable.memory.get(), sizeof(device::CableLayout)), 0);
  EXPECT_THROW(MemoryPort(cable, MemoryCable::nic_end), Error);
  EXPECT_THROW(MemoryPort(MemoryCable::make(1 << 20), MemoryCable::nic_end), Error);
}

}  // namespace
}  // namespace mrc::test
