#include "tools/perf/perf.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "base/core/random.hpp"
#include "tools/perf/channel.hpp"
#include "tools/perf/histogram.hpp"
#include "tools/perf/memory.hpp"
#include "tools/perf/workloads.hpp"

namespace mrc::perf {
namespace {

constexpr uint64_t kMiB = 1 << 20;

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const BadInput& error) {
    return std::string("bad input: ") + error.what();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Histogram, AgreesWithSortedSamplesOfEveryMagnitude) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Histogram histogram;
    std::vector<Duration> samples(1 + random.below(2000));
    Duration sum{};
    for (Duration& sample : samples) {
      sample = Duration{random.next() >> (20 + random.below(44))};
      histogram.add(sample);
      sum += sample;
    }
    std::ranges::sort(samples);
    EXPECT_EQ(histogram.min(), samples.front());
    EXPECT_EQ(histogram.max(), samples.back());
    EXPECT_EQ(histogram.mean(), sum / std::ssize(samples));
    for (const double share : {0.01, 0.5, 0.9, 0.99, 0.999, 1.0}) {
      const auto rank = static_cast<size_t>(std::ceil(share * static_cast<double>(samples.size())));
      const double exact = to_seconds(samples[rank - 1]);
      EXPECT_NEAR(to_seconds(histogram.percentile(share)), exact, exact * 0.004) << share;
    }
  }
}

TEST(Histogram, KeepsPercentilesWithinTheSamples) {
  for (const Duration only : {Duration{0}, Duration{1'000'001}, Duration::max()}) {
    Histogram histogram;
    histogram.add(only);
    EXPECT_EQ(histogram.percentile(0.5), only);
  }
}

TEST(Slots, LargeWritesCycleThrough64MiB) {
  Slots slots(kMiB);
  EXPECT_EQ(slots.total_bytes(), 64 * kMiB);
  for (uint64_t write = 0; write < 130; ++write) EXPECT_EQ(slots.next_offset(), write % 64 * kMiB);
  EXPECT_EQ(slots.bytes_covered_by(3), 3 * kMiB);
  EXPECT_EQ(slots.bytes_covered_by(UINT64_MAX), 64 * kMiB);
}

TEST(Slots, EveryWriteFits) {
  for (const uint64_t size :
       {uint64_t{0}, uint64_t{1}, uint64_t{4097}, 64 * kMiB - 1, 64 * kMiB + 1, kMaxSize}) {
    Slots slots(size);
    for (int write = 0; write < 40'000; ++write) ASSERT_LE(slots.next_offset() + size, slots.total_bytes());
  }
}

TEST(Pattern, AnyWrongByteShows) {
  constexpr uint64_t kSize = 9001;
  for (const uint64_t written : {0, 1, 4095, 4096, 4099, 9001}) {
    std::vector<std::byte> target = make_target(kSize);
    std::copy_n(make_source(kSize).begin(), written, target.begin());
    ASSERT_TRUE(holds_pattern(target, written));
    EXPECT_FALSE(holds_pattern(target, written + 1)) << "a byte is missing";
    for (uint64_t at = 0; at < kSize; at += 9) {
      target[at] ^= std::byte{0x10};
      ASSERT_FALSE(holds_pattern(target, written)) << written << " written, wrong at " << at;
      target[at] ^= std::byte{0x10};
    }
  }
}

TEST(Pattern, SwappedPacketsShow) {
  std::vector<std::byte> target = make_source(8192);
  std::rotate(target.begin(), target.begin() + 4096, target.end());
  EXPECT_FALSE(holds_pattern(target, target.size()));
}

TEST(Plan, SweepsPowersOfTwoAndEndsAtItsSize) {
  using Sizes = std::vector<uint64_t>;
  EXPECT_EQ((Plan{.size = 100}.sizes()), (Sizes{100}));
  EXPECT_EQ((Plan{.size = 64, .sweep = true}.sizes()), (Sizes{8, 16, 32, 64}));
  EXPECT_EQ((Plan{.size = 20, .sweep = true}.sizes()), (Sizes{8, 16, 20}));
  EXPECT_EQ((Plan{.size = 0, .sweep = true}.sizes()), (Sizes{0}));
}

TEST(Plan, DepthFollowsTheSizeUnlessGiven) {
  EXPECT_EQ(Plan{}.depth_at(0), 1024u);
  EXPECT_EQ(Plan{}.depth_at(kMiB), 16u);
  EXPECT_EQ(Plan{.qps = 4}.depth_at(kMiB), 4u);
  EXPECT_EQ(Plan{}.depth_at(kMaxSize), 2u);
  EXPECT_EQ(Plan{.depth = 7}.depth_at(8), 7u);
}

TEST(Plan, BoundsWhatIsOutstandingOverAllQps) {
  for (uint32_t qps = 1; qps <= kMaxQps; ++qps) {
    const Plan plan{.size = kMaxSize, .qps = qps, .sweep = true};
    for (const uint64_t size : plan.sizes()) {
      ASSERT_LE(size * plan.depth_at(size) * plan.qps_at_once(size), std::max(64 * kMiB, 2 * size));
      ASSERT_TRUE(plan.qps_at_once(size) == qps || plan.depth_at(size) == 1);
    }
  }
  EXPECT_EQ(Plan{.qps = 64}.qps_at_once(kMiB), 64u);
  EXPECT_EQ((Plan{.depth = 1, .qps = 256}.qps_at_once(kMiB)), 256u);
}

TEST(Figures, QpsThatTakeTurnsAreComparedByTheirRatesDuringThem) {
  EXPECT_DOUBLE_EQ((Flow{1000, 3s, {2, 1, 0}, {}, {2s, 1s, 0s}}.fairness()), 1);
  EXPECT_DOUBLE_EQ((Flow{1000, 4s, {1, 1}, {}, {1s, 3s}}.fairness()), 0.8);
}

TEST(Plan, SurvivesEncoding) {
  for (const Plan& plan :
       {Plan{}, Plan{.size = 3, .duration = 7ms, .depth = 5, .qps = 9, .burst = 11, .sweep = true},
        Plan{.latency = true}, Plan{.size = kMaxSize, .bidirectional = true}}) {
    EXPECT_EQ(Plan::decode(plan.encode()), plan);
  }
}

TEST(Plan, PastALimitIsRefusedAtBothEnds) {
  for (const Plan& plan :
       {Plan{.size = kMaxSize + 1}, Plan{.size = UINT64_MAX}, Plan{.duration = -1s},
        Plan{.duration = kMaxDuration + 1ns}, Plan{.size = 8, .depth = kMaxDepth + 1}, Plan{.qps = 0},
        Plan{.qps = kMaxQps + 1}, Plan{.burst = kMaxBurst + 1}, Plan{.size = kMaxSize, .depth = 5},
        Plan{.depth = 2, .latency = true}, Plan{.latency = true, .bidirectional = true}}) {
    EXPECT_THROW(plan.validate(), BadInput);
    EXPECT_TRUE(
        error_of([&] { Plan::decode(plan.encode()); }).starts_with("the caller's settings are refused"));
  }
  for (const std::string& message : {std::string(), Plan{}.encode() + "x", std::string(32, '\xff')}) {
    EXPECT_EQ(error_of([&] { Plan::decode(message); }), "the caller's settings are malformed");
  }
}

TEST(Figures, ComeFromCompletedWritesAndEachEndsOwnTime) {
  const Step step{.forward = {1000, 2s, {300, 100}}, .reverse = Flow{1000, 1s, {50, 0}}};
  EXPECT_EQ(step.writes(), 450u);
  EXPECT_DOUBLE_EQ(step.writes_per_second(), 250);
  EXPECT_DOUBLE_EQ(step.bits_per_second(), 2e6);
  EXPECT_DOUBLE_EQ(step.forward.bits_per_second(1), 4e5);
  EXPECT_DOUBLE_EQ(step.forward.fairness(), 0.8);
  EXPECT_DOUBLE_EQ(step.reverse->fairness(), 0.5);
}

// A real listener, and a caller that the test plays by hand.
class Listening : public testing::Test {
 protected:
  void open(const Plan& plan) {
    caller_.send("softmrc perf 1");
    ASSERT_EQ(caller_.receive(), "softmrc perf 1");
    caller_.send(plan.encode());
  }

  std::string listeners_error() {
    return error_of([this] { result_.get(); });
  }

  Listener listener_{"127.0.0.1:0"};
  std::future<Result> result_ =
      std::async(std::launch::async, [this] { return serve(listener_.accept(), {}); });
  Rendezvous caller_ = Rendezvous::dial(listener_.address());
};

TEST_F(Listening, NamesAPeerThatStreams) {
  caller_.send("softmrc stream 1");
  EXPECT_EQ(listeners_error(), "the peer runs 'mrc send' or 'mrc recv'; both ends must run 'mrc perf'");
}

TEST_F(Listening, NamesAPeerOfAnotherVersion) {
  caller_.send("softmrc perf 2");
  EXPECT_EQ(listeners_error(), "the peer runs another version of 'mrc perf'");
}

TEST_F(Listening, TellsTheCallerWhyItsPlanIsRefused) {
  open({.size = kMaxSize + 1});
  const std::string reason = "the caller's settings are refused: --size is at most 1 GiB";
  EXPECT_EQ(listeners_error(), reason);
  EXPECT_TRUE(error_of([this] { caller_.receive(); }).ends_with(reason));
}

TEST_F(Listening, FindsWrongBytesAndEndsTheSweep) {
  const Plan plan{.size = 64, .duration = 1ms, .sweep = true};
  open(plan);
  const Slots slots(plan.sizes().front());
  std::vector<std::byte> source = make_source(slots.total_bytes());
  source[3] ^= std::byte{0x80};
  std::vector<std::byte> target(1);
  Device device;
  Channel channel(device, caller_, plan, {}, target, {.timeout = 60s, .on_tick = [] {}});

  channel.exchange(stream_writes(channel, {source, slots, plan.duration, 4}));
  EXPECT_FALSE(channel.exchange(Verdict{.intact = true}).intact);
  channel.finish();

  const Result result = result_.get();
  ASSERT_EQ(result.steps.size(), 1u);
  EXPECT_FALSE(result.steps[0].intact);
}

TEST_F(Listening, IsNotTakenForDeadWhileItHasNothingToSay) {
  const Plan plan{.size = 8};
  open(plan);
  std::vector<std::byte> target(1);
  Device device;
  Channel channel(device, caller_, plan, {}, target, {.timeout = 1s, .on_tick = [] {}});

  for (const Time end = now() + 1500ms; now() < end;) channel.poll();
  channel.exchange(Tally{});
  channel.exchange(Verdict{.intact = true});
  channel.finish();
  EXPECT_TRUE(result_.get().steps.at(0).intact);
}

}  // namespace
}  // namespace mrc::perf
