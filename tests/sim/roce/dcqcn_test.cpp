#include "sim/networks/roce/dcqcn.hpp"

#include <cmath>

#include "sim/networks/roce/pacer.hpp"
#include "sim/roce/runs.hpp"

namespace mrc::sim::roce {
namespace {

Parameters parameters_of(const Overrides& overrides) {
  const scenario::Scenario scenario = scenario_of(pair(0, 1, "1"), overrides);
  const Options options;
  return Parameters{World{scenario, options}};
}

double gbps_at(Dcqcn& dcqcn, Ticks now) {
  dcqcn.advance(now);
  return dcqcn.rate() / 1e9;
}

TEST(Dcqcn, TheOriginalCutsAtEachCnpAndThenClimbsInThreeStages) {
  const DcqcnParameters parameters = parameters_of({"transport.roce.dcqcn=original"}).dcqcn;
  Dcqcn dcqcn{parameters};
  dcqcn.on_cnp(1ms);
  EXPECT_EQ(gbps_at(dcqcn, 1ms), 50);
  dcqcn.on_cnp(1050us);
  EXPECT_EQ(gbps_at(dcqcn, 1104us), 25);
  EXPECT_EQ(gbps_at(dcqcn, 1105us), 37.5);
  EXPECT_EQ(gbps_at(dcqcn, 1050us + 4 * 55us), 50 - 25.0 / 16);
  EXPECT_DOUBLE_EQ(gbps_at(dcqcn, 1050us + 5 * 55us), (50 - 25.0 / 16 + 50.04) / 2);

  // Hyper increase needs both counters past five.
  const double before = gbps_at(dcqcn, 1050us + 100 * 55us);
  EXPECT_NEAR(before, 50 + 95 * 0.04, 1e-6);
  dcqcn.on_sent(105'000'000);
  EXPECT_NEAR(dcqcn.rate() / 1e9, before + 6 * 0.04 + 4 * 0.2, 0.01);
}

TEST(Dcqcn, AlphaDecaysWhileNoCnpComes) {
  const DcqcnParameters parameters = parameters_of({"transport.roce.dcqcn=original"}).dcqcn;
  Dcqcn dcqcn{parameters};
  dcqcn.on_cnp(0us);
  EXPECT_EQ(gbps_at(dcqcn, 200 * 55us), 100);
  EXPECT_EQ(dcqcn.next_change(), kNoTicks);
  dcqcn.on_cnp(200 * 55us);
  EXPECT_NEAR(dcqcn.rate() / 1e9, 100 * (1 - std::pow(255.0 / 256, 200) / 2), 1e-9);
}

// The NICs' form as hardware runs it, with every timer fired on time. One tick is a microsecond.
class TickingDcqcn {
 public:
  void on_cnp() { for_alpha_ = for_cut_ = true; }

  double tick() {
    alpha_ += ((std::exchange(for_alpha_, false) ? 1 : 0) - alpha_) / 256;
    if (++ticks_ % 4 == 0 && std::exchange(for_cut_, false)) {
      if (std::exchange(stage_, 0) > 0) target_ = rate_;
      rate_ = std::max(rate_ * (1 - alpha_ / 2), 1.0);
      increase_at_ = ticks_ + 300;
    } else if (ticks_ == increase_at_) {
      if (++stage_ > 1) target_ = std::min(target_ + (stage_ == 2 ? 0.02 : 0.2), 100.0);
      rate_ = (rate_ + target_) / 2;
      increase_at_ += 300;
    }
    return rate_;
  }

 private:
  double rate_ = 100;
  double target_ = 100;
  double alpha_ = 1;
  int ticks_ = 0;
  int increase_at_ = 0;
  int stage_ = 0;
  bool for_alpha_ = false;
  bool for_cut_ = true;  // the first CNP starts the timers
};

TEST(Dcqcn, LazyTimersMatchTickingOnes) {
  const DcqcnParameters parameters = parameters_of({}).dcqcn;
  Dcqcn lazy{parameters};
  TickingDcqcn ticking;
  Random random{1};
  lazy.on_cnp(0us);
  for (int tick = 1; tick < 200'000; ++tick) {
    if (random.chance(tick % 20'000 < 50 ? 0.4 : 0.001)) {
      lazy.on_cnp(tick * 1us - 500ns);
      ticking.on_cnp();
    }
    const double expected = ticking.tick();
    if (!random.chance(0.003)) continue;
    ASSERT_NEAR(gbps_at(lazy, tick * 1us), expected, 0.011) << tick;
  }
}

TEST(Dcqcn, HpccsProfileFollowsTheLinkRate) {
  const Parameters parameters = parameters_of({"fabric.link_rate=400Gb/s"});
  EXPECT_EQ(parameters.dcqcn.additive_increase, 80e6);
  EXPECT_EQ(parameters.dcqcn.hyper_increase, 800e6);
  EXPECT_EQ(parameters.of(fabric::Tier::leaf).marking[0].min, 1'600'000);
  EXPECT_EQ(parameters.of(fabric::Tier::leaf).marking[0].max, 6'400'000);
}

TEST(Pacer, KeepsItsRateThroughShortWaitsAndSavesUpNoBurst) {
  constexpr double kRate = 8e9;
  Pacer pacer;
  pacer.on_sent(0us, 1000, kRate);
  EXPECT_EQ(pacer.due(kRate), 1us);
  EXPECT_EQ(pacer.due(2 * kRate), 500ns);
  pacer.on_sent(1700ns, 1000, kRate);
  EXPECT_EQ(pacer.due(kRate), 2us);
  pacer.on_sent(50us, 1000, kRate);
  pacer.on_sent(50us, 1000, kRate);
  EXPECT_EQ(pacer.due(kRate), 51us);
}

}  // namespace
}  // namespace mrc::sim::roce
