// NSCC against arithmetic done by hand, for 100 Gb/s, a base RTT of 12 us and packets of 4096 bytes.

#include "protocol/engine/congestion/nscc.hpp"

#include "pair.hpp"

namespace mrc::engine {
namespace {

constexpr uint32_t kPacket = 4096;
constexpr Duration kBase = 12us;

NsccParameters example(bool trimming = true) {
  return NsccParameters::derive(100e9, kBase, kPacket, trimming);
}

void lose(Nscc& nscc, double size) { nscc.on_loss(0us, {.size = static_cast<uint32_t>(size)}, 0); }

void trim(Nscc& nscc, Time now, uint32_t size, int32_t in_flight) {
  nscc.on_loss(now, {.kind = Loss::Kind::trimmed, .size = size}, in_flight);
}

// At time 0, with room to grow.
Nscc nscc_at(uint32_t window, const NsccParameters& parameters = example()) {
  Nscc nscc(0us, parameters);
  lose(nscc, nscc.window() - window);
  return nscc;
}

Feedback sack(uint32_t delivered, Duration delay, bool marked = false) {
  return {.delivered = delivered, .rtt = kBase + delay, .marked = marked};
}

// Covers R8.2-1.
TEST(Nscc, DerivesTheStandardsParameters) {
  const NsccParameters p = example();
  EXPECT_EQ(Nscc(0us, p).window(), 225'000);
  EXPECT_EQ(std::tuple(p.target_delay, p.adjust_period, p.quick_adapt_delay), std::tuple(9us, 12us, kNever));
  EXPECT_NEAR(p.alpha * 1000, 1365.3, 0.1);
  EXPECT_FLOAT_EQ(p.fair_increase, 20480);
  EXPECT_FLOAT_EQ(p.eta, 614.4F);
  EXPECT_FLOAT_EQ(p.fast_increase, 0.25);
  EXPECT_EQ(p.adjust_bytes, 32768);
  EXPECT_EQ(std::pair(example(false).target_delay, example(false).quick_adapt_delay),
            std::pair(Duration{12us}, Duration{48us}));

  const NsccParameters faster = NsccParameters::derive(800e9, kBase, kPacket, true);
  EXPECT_FLOAT_EQ(faster.max_window, 1'800'000);
  EXPECT_FLOAT_EQ(faster.fair_increase, 8 * 20480);
  // a is 100, and b would be 75 if it were not held to 1.
  EXPECT_FLOAT_EQ(NsccParameters::derive(100e9, 1200us, kPacket, true).alpha, 4.0F * 100 * 4096 / 900'000);
}

// Covers R8.2-1.
TEST(Nscc, UnmarkedBelowTheTargetIncreasesInProportionOnceEnoughHasArrived) {
  Nscc nscc = nscc_at(100'000);
  nscc.on_feedback(1us, sack(32768, 3us), 0);
  EXPECT_EQ(nscc.window(), 100'000);
  nscc.on_feedback(2us, sack(4096, 3us), 0);
  EXPECT_EQ(nscc.window(), 103'019);  // 1365.33 x 36864 x 6 / 100000
}

// Covers R8.2-1.
TEST(Nscc, UnmarkedAtTheTargetIncreasesFairlyAndEachPeriodAddsEta) {
  Nscc nscc = nscc_at(100'000);
  nscc.on_feedback(12us, sack(4096, 9us), 0);
  EXPECT_EQ(nscc.window(), 101'453);  // 20480 x 4096 / 100000 + 614.4
  nscc.on_feedback(23us, sack(4096, 9us), 0);
  EXPECT_EQ(nscc.window(), 101'453);
}

// Covers R8.2-1.
TEST(Nscc, MarkedBelowTheTargetOrWithoutASampleChangesNothing) {
  Nscc nscc = nscc_at(100'000);
  nscc.on_feedback(1us, sack(40'000, 8us, true), 0);
  nscc.on_feedback(50us, {.delivered = 40'000}, 0);
  EXPECT_EQ(nscc.window(), 100'000);
}

// Covers R8.2-1.
TEST(Nscc, MarkedAboveTheTargetDecreasesOnceABaseRttByAtMostHalf) {
  // 1 - 0.8 x (12 - 9) / 12 is 0.8, and 1 - 0.8 x (90 - 9) / 90 is below a half.
  for (const auto& [delay, left] : {std::pair{12us, 80'000}, std::pair{90us, 50'000}}) {
    Nscc nscc = nscc_at(100'000);
    for (int sample = 0; sample < 2000; ++sample) nscc.on_feedback(1us, sack(0, delay, true), 0);
    EXPECT_EQ(nscc.window(), 100'000);
    nscc.on_feedback(13us, sack(0, delay, true), 0);
    EXPECT_EQ(nscc.window(), left + 614);
    nscc.on_feedback(24us, sack(0, delay, true), 0);
    EXPECT_EQ(nscc.window(), left + 614);
  }
  Nscc spike = nscc_at(100'000);
  spike.on_feedback(13us, sack(0, 90us, true), 0);  // the average is still below the target
  EXPECT_EQ(spike.window(), 100'614);
}

TEST(Nscc, UnmarkedDelayDoesNotBuildUpADecrease) {
  Nscc nscc = nscc_at(100'000);
  for (int sample = 0; sample < 2000; ++sample) nscc.on_feedback(1us, sack(0, 90us), 0);
  nscc.on_feedback(13us, sack(0, 90us, true), 0);
  EXPECT_EQ(nscc.window(), 100'614);
}

TEST(Nscc, AWindowDeliveredWithoutDelayStartsFastIncreaseAndADelayEndsIt) {
  Nscc nscc = nscc_at(8192);
  nscc.on_feedback(1us, sack(8192, 0us), 0);
  EXPECT_EQ(nscc.window(), 8192);
  nscc.on_feedback(1us, sack(4096, 0us), 0);
  nscc.on_feedback(1us, sack(4096, 500ns), 0);
  EXPECT_EQ(nscc.window(), 8192 + 2 * 1024);
  nscc.on_feedback(1us, sack(4096, 2us), 0);
  nscc.on_feedback(1us, sack(4096, 0us), 0);
  EXPECT_EQ(nscc.window(), 8192 + 2 * 1024);
}

TEST(Nscc, TrimsAndLossesTakeTheirSizeOffTheWindowDownToOnePacket) {
  Nscc nscc(0us, example());
  trim(nscc, 1us, 4000, 0);
  lose(nscc, 1000);
  EXPECT_EQ(nscc.window(), 220'000);
  lose(nscc, 1'000'000);
  EXPECT_EQ(nscc.window(), kPacket);
}

TEST(Nscc, QuickAdaptFallsToWhatAPeriodDeliveredAndIgnoresOlderMarks) {
  // The gate is 225000 / 8 = 28125 bytes, and a period lasts 21 us.
  for (const bool enabled : {true, false}) {
    for (const uint32_t achieved : {28'000, 28'200}) {
      NsccParameters parameters = example();
      parameters.quick_adapt = enabled;
      Nscc nscc(0us, parameters);
      trim(nscc, 0us, 1000, 0);
      nscc.on_feedback(1us, sack(achieved, 1us, true), 0);
      trim(nscc, 20us, 1000, 0);
      EXPECT_EQ(nscc.window(), 223'000);
      trim(nscc, 21us, 1000, 2500);
      const bool adapts = enabled && achieved == 28'000;
      EXPECT_EQ(nscc.window(), adapts ? 28'000 : 222'000);
      for (int count = 0; count < 3; ++count) trim(nscc, 22us, 1000, 0);
      EXPECT_EQ(nscc.window(), adapts ? 27'000 : 219'000);
    }
  }
}

TEST(Nscc, WithoutTrimmingALongDelayStartsQuickAdapt) {
  for (const bool trimming : {false, true}) {
    Nscc nscc(0us, example(trimming));
    nscc.on_feedback(0us, sack(4096, 49us), 0);
    nscc.on_feedback(24us, sack(5000, 49us), 0);
    EXPECT_EQ(nscc.window(), trimming ? 225'000 : 5000);
  }
}

TEST(Nscc, APenaltyTakesItsShareOfWhatArrivedAndRestoringUndoesIt) {
  Nscc nscc = nscc_at(100'000);
  nscc.on_feedback(1us, {.delivered = 40'000, .rtt = kBase + 3us, .penalty = 64}, 90'000);
  EXPECT_EQ(nscc.window(), 70'000);
  nscc.on_feedback(1us, {.delivered = 1000, .penalty = 127, .restore = true}, 90'000);
  EXPECT_EQ(nscc.window(), 70'000 - 992);
  nscc.on_feedback(1us, {}, 0);
  EXPECT_EQ(nscc.window(), 70'000 - 992);
  nscc.on_feedback(1us, {.restore = true}, 0);
  EXPECT_EQ(nscc.window(), 100'000);
  lose(nscc, 1000);
  nscc.on_feedback(1us, {.restore = true}, 0);
  EXPECT_EQ(nscc.window(), 99'000);
}

TEST(Nscc, AShorterRttLowersTheMaximumToWhatTheLinkCanUse) {
  Nscc nscc(0us, example());
  nscc.on_feedback(0us, {.rtt = 13us}, 0);
  EXPECT_EQ(nscc.max_window(), 225'000);
  nscc.on_feedback(0us, {.rtt = 8us}, 0);
  EXPECT_EQ(std::tuple(nscc.base_rtt(), nscc.max_window(), nscc.window()), std::tuple(8us, 150'000, 150'000));

  NsccParameters capped = example();
  capped.max_window = 100'000;
  Nscc small(0us, capped);
  small.on_feedback(0us, {.rtt = 8us}, 0);
  EXPECT_EQ(small.window(), 100'000);
  small.on_feedback(0us, {.rtt = 4us}, 0);
  EXPECT_EQ(small.window(), 75'000);
}

// Covers R8.2-1.
TEST(Nscc, AQpsWindowFallsOnlyWhenDelayComesWithMarks) {
  for (const bool marks : {true, false}) {
    Settings settings;
    settings.qp.congestion.controller = controller_named("nscc");
    Pair net(settings);
    net.write(10'000 * kMtu);
    const uint32_t before = net.statistics().window;
    for (int round = 0; round < 4; ++round) {
      Packets packets = net.data();
      for (Sent& packet : packets) packet.congested = marks;
      net.wait(3 * kRtt);
      net.round_trip(packets);
    }
    EXPECT_EQ(net.statistics().window < before / 2, marks);
  }
}

}  // namespace
}  // namespace mrc::engine
