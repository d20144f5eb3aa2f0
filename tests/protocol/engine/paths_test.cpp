// Paths that die, flap, lag and come back.

#include <gtest/gtest.h>

#include <set>
#include <tuple>

#include "testbed.hpp"

namespace mrc::engine::test {
namespace {

constexpr double kPlaneRate = 100e9;

// Counts the writes that match from now on, and changes nothing else.
template <class Condition>
uint64_t writes_over(Testbed& net, Duration span, Condition condition) {
  uint64_t count = 0;
  const auto earlier = net.fault;
  net.fault = [&](const Transit& transit) {
    if (transit.is_write() && condition(transit)) ++count;
    return earlier ? earlier(transit) : Fault{};
  };
  net.run_for(span);
  net.fault = earlier;
  return count;
}

bool on_bad_path(const Transit& transit) { return transit.from == 0 && transit.is_on(2, 1); }
bool on_bad_plane(const Transit& transit) { return transit.out.port == 3; }

Settings four_paths() {
  Settings settings;
  settings.network.paths = 4;
  return settings;
}

// Covers R9.3.1-13, R9.3.1-14.
TEST(DeadPath, RetiresItsEvsAndNoOthersUntilItHeals) {
  Testbed net(four_paths());
  const Flow& flow = net.stream();
  net.run_for(100us);
  std::set<unsigned> dead;
  std::multiset<unsigned> probed;
  net.drop_if([&](const Transit& transit) {
    if (on_bad_path(transit) && transit.is_write()) dead.insert(transit.out.ev);
    if (transit.from == 0 && transit.bth().opcode == wire::Opcode::probe) probed.insert(transit.out.ev);
    return on_bad_path(transit);
  });
  net.run_for(200us);
  EXPECT_EQ(writes_over(net, 1ms, on_bad_path), 0U);
  EXPECT_GT(net.rate_over(500us), 0.99 * 8 * kPlaneRate);

  std::set<unsigned> retired;
  for (const PathEvent& event : net.path_events()) {
    EXPECT_EQ(event.state, EvState::assumed_bad);
    EXPECT_GT(probed.count(event.ev), 10U);
    EXPECT_LT(probed.count(event.ev), 50U);
    retired.insert(event.ev);
  }
  EXPECT_FALSE(dead.empty());
  EXPECT_EQ(retired, dead);
  EXPECT_EQ(net.count(flow, EvState::good), 128U);

  net.fault = nullptr;
  net.run_for(400us);
  EXPECT_EQ(net.count(flow, EvState::assumed_bad), 0U);
  EXPECT_GT(writes_over(net, 100us, on_bad_path), 0U);
}

TEST(DeadPath, ATrimRetiresNone) {
  Testbed net(four_paths());
  net.fault = [&](const Transit& transit) {
    return Fault{.trim = transit.is_write() && on_bad_path(transit)};
  };
  net.stream();
  net.run_for(4ms);
  EXPECT_GT(net.counters().trims_reported, 100U);
  EXPECT_EQ(net.counters().evs_retired + net.counters().planes_suspected, 0U);
}

TEST(DeadPath, AFloorOfEvsStaysInUse) {
  Settings settings;
  settings.qp.paths.min_active = 100;
  Testbed net(settings);
  const Flow& flow = net.stream();
  net.drop_if([](const Transit& transit) { return transit.is_write() && transit.path >= 4; });
  net.run_for(2ms);
  EXPECT_GT(net.counters().evs_retired, 50U);
  EXPECT_GE(net.count(flow, EvState::good) + net.count(flow, EvState::skip), 100U);
}

TEST(FlappingPath, MustEarnItsWayBack) {
  Testbed net(four_paths());
  net.stream();
  net.drop_if([&](const Transit& transit) { return on_bad_path(transit) && net.now() / 100us % 2 == 1; });
  const uint64_t at_first = writes_over(net, 200us, on_bad_path);
  net.run_for(1ms);
  EXPECT_LT(writes_over(net, 2ms, on_bad_path), at_first / 2);

  net.fault = nullptr;
  net.run_for(2ms);
  EXPECT_GT(writes_over(net, 200us, on_bad_path), at_first / 2);
}

// Covers R7.5.2.1-3.
TEST(ReturnPaths, DeadOnesAreLeftAndNoForwardPathIsBlamed) {
  for (const bool both_send : {false, true}) {
    for (uint64_t seed = 1; seed <= 2; ++seed) {
      Settings settings;
      settings.network.seed = seed;
      Testbed net(settings);
      Flow& flow = net.stream();
      if (both_send) net.nic(1).post(0ns, flow.qpn, {.key = 1, .size = kMaxMessageSize});
      net.run_for(100us);
      uint64_t answers = 0;
      uint64_t lost = 0;
      net.drop_if([&](const Transit& transit) {
        const bool dead = transit.from == 1 && (transit.path < 4 || on_bad_plane(transit));
        if (transit.from == 1 && transit.out.traffic_class == wire::TrafficClass::control)
          ++(dead ? lost : answers);
        return dead;
      });
      net.run_for(1500us);
      answers = lost = 0;
      EXPECT_GT(net.rate_over(500us), 0.95 * 8 * kPlaneRate);
      EXPECT_LT(lost, answers / 50);
      EXPECT_EQ(net.count(flow, EvState::assumed_bad), 0U);
    }
  }
}

// Covers R7.5.2.1-3.
TEST(ReturnPaths, TheOnlyOneInUseIsReplaced) {
  Settings settings;
  settings.network.planes = 1;
  Testbed net(settings);
  net.stream();
  net.run_for(100us);
  std::optional<unsigned> dead;
  net.drop_if([&](const Transit& transit) {
    if (!dead && transit.bth().opcode == wire::Opcode::sack && transit.from == 1) dead = transit.path;
    return transit.from == 1 && transit.path == dead;
  });
  net.run_for(20 * settings.rtt());
  EXPECT_GT(net.rate_over(500us), 0.98 * kPlaneRate);
  EXPECT_EQ(net.counters().evs_retired, 0U);
}

// Covers R9.3.1-13.
TEST(DeadPlane, IsLeftWithinAFewRoundTripsAndTakenBack) {
  Testbed net({});
  net.stream();
  net.run_for(100us);
  net.drop_if(on_bad_plane);
  net.run_for(50us);
  EXPECT_EQ(writes_over(net, 500us, on_bad_plane), 0U);
  EXPECT_GT(net.rate_over(500us), 0.99 * 7 * kPlaneRate);
  EXPECT_EQ(net.counters().planes_suspected, 1U);
  net.fault = nullptr;
  net.run_for(400us);
  EXPECT_GT(net.rate_over(500us), 0.99 * 8 * kPlaneRate);
}

// Four planes, of which the first few lose data. Where they lose all of it, small packets still pass.
class LossyPlanes : public testing::TestWithParam<std::tuple<bool, unsigned, double>> {
 protected:
  static Settings make_settings(bool measured) {
    if (measured) return Settings::software(4, 200e6, 200us, 5ms);
    return {.network = {.planes = 4, .port_rate = 25e9, .carries_bytes = false}};
  }

  void SetUp() override {
    net.stream();
    net.run_for(50 * round);
    plane_rate = net.rate_over(50 * round) / 4;
    net.drop_if([this](const Transit& transit) {
      return is_broken(transit) && (loss < 1 ? net.chance(loss) : transit.size > 1000);
    });
  }
  bool is_broken(const Transit& transit) const { return transit.out.port < broken; }

  const bool measured = std::get<0>(GetParam());
  const unsigned broken = std::get<1>(GetParam());
  const double loss = std::get<2>(GetParam());
  const Duration round = measured ? 3000us : 15us;  // about a probe timeout
  Testbed net{make_settings(measured)};
  double plane_rate = 0;
};

TEST_P(LossyPlanes, LeaveTheOthersTheirRateAndReturnAfterRepair) {
  const double healthy_rate = (4 - broken) * plane_rate;
  EXPECT_GT(net.rate_over(200 * round) / healthy_rate, 0.6);
  EXPECT_GT(net.rate_over(2000 * round) / healthy_rate, 0.9);
  const uint64_t before = net.counters().data_sent;
  const uint64_t risked = writes_over(net, 1500 * round, [&](const Transit& t) { return is_broken(t); });
  EXPECT_LT(risked, (net.counters().data_sent - before) / 25);

  net.fault = nullptr;
  net.run_for(3000 * round);
  EXPECT_GT(net.rate_over(100 * round) / (4 * plane_rate), 0.95);
}

TEST_P(LossyPlanes, AreRecalledAtOnceWhenTheOthersFail) {
  net.run_for(600 * round);
  net.drop_if(
      [this](const Transit& transit) { return !is_broken(transit) && (loss < 1 || transit.size > 1000); });
  net.run_for(200 * round);
  EXPECT_GT(net.rate_over(100 * round) / (broken * plane_rate), 0.6);
}

INSTANTIATE_TEST_SUITE_P(KnownAndMeasuredRate, LossyPlanes,
                         testing::Combine(testing::Bool(), testing::Values(2U, 3U),
                                          testing::Values(0.5, 1.0)));

// The packets that eight more QPs send into a failure which a first one has already met.
template <class Condition>
uint64_t lost_by_later_qps(Settings settings, bool share_fate, Condition dead) {
  settings.nic.share_fate = share_fate;
  Testbed net(settings, 4);
  net.drop_if(dead);
  for (const PeerId peer : {1U, 2U}) net.write(net.add_flow(0, peer), 16 << 20);
  net.finish();
  for (int count = 0; count < 8; ++count) net.write(net.add_flow(0, 3), 4 << 20);
  const uint64_t lost = writes_over(net, 1ms, dead);
  EXPECT_EQ(net.finish(), 0ns);
  return lost;
}

TEST(SharedFate, ADeadPlaneIsLearntOnceForAllQps) {
  EXPECT_GT(lost_by_later_qps({}, false, on_bad_plane), 100U);
  EXPECT_EQ(lost_by_later_qps({}, true, on_bad_plane), 0U);
}

TEST(SharedFate, ADeadSpineIsLearntOnceForAllQps) {
  const auto on_bad_spine = [](const Transit& transit) { return transit.is_on(2, 1); };
  EXPECT_GE(lost_by_later_qps(Settings{}.with_srv6(), false, on_bad_spine), 8U);
  EXPECT_EQ(lost_by_later_qps(Settings{}.with_srv6(), true, on_bad_spine), 0U);
}

TEST(SharedFate, TwoEvsOfOneQpMarkTheirRouteAsFailed) {
  const auto spines = EvProfile::automatic(EvFormat::srv6, 8, 4);
  std::vector<Ev> evs;
  evs.reserve(8 * spines->size());
  for (unsigned index = 0; index < 8 * spines->size(); ++index)
    evs.push_back({spines->value(index % spines->size()), spines->plane(index % spines->size())});
  Settings settings = four_paths();
  settings.nic.profile = EvProfile::listed(EvFormat::srv6, evs);
  Testbed net(settings);
  net.drop_if(on_bad_path);
  Flow& flow = net.add_flow();
  for (int count = 0; count < 1000; ++count) {
    net.write(flow, 2 * 4096);
    net.finish();
  }
  EXPECT_GT(net.count(flow, EvState::assumed_bad), 3U);
  EXPECT_EQ(net.counters().retransmitted, 2U);
}

TEST(Port, ThatGoesDownAtEitherEndIsAvoidedUntilItIsUp) {
  for (const PeerId id : {0U, 1U}) {
    Testbed net({});
    net.stream();
    net.run_for(100us);
    const auto set_up = [&](bool up) {
      net.drop_if([up](const Transit& transit) { return !up && on_bad_plane(transit); });
      net.nic(id).set_port_up(net.now(), 3, up);
      net.wake(id);
    };
    set_up(false);
    net.run_for(id == 0 ? 0us : 6us);  // the update crosses the network
    EXPECT_EQ(writes_over(net, 1ms, on_bad_plane), 0U);
    EXPECT_GT(net.rate_over(500us), 0.99 * 7 * kPlaneRate);
    set_up(true);
    net.run_for(100us);
    EXPECT_GT(net.rate_over(200us), 0.99 * 8 * kPlaneRate);
  }
}

TEST(SlowPlane, CarriesItsShareAndHoldsUpNoOther) {
  const QueueConfig deep{.rate = 10e9};
  const QueueConfig shallow{.rate = 10e9, .limit = 30e3};
  const QueueConfig trimming{.rate = 10e9, .limit = 130e3, .mark_from = 26e3, .trims = true};
  for (const QueueConfig& queue : {deep, shallow, trimming}) {
    Testbed net({});
    net.set_last_hop(3, queue);
    net.stream();
    net.run_for(2ms);
    const uint64_t resent = net.counters().retransmitted;
    EXPECT_GT(net.rate_over(1ms), 0.995 * 7 * kPlaneRate);
    EXPECT_LT(net.counters().retransmitted - resent, 200U);
  }
}

TEST(SlowPlane, AtTheSendersOwnPortToo) {
  Testbed net({});
  net.set_port_rate(3, 10e9);
  net.stream();
  net.run_for(200us);
  EXPECT_GT(net.rate_over(1ms), 0.99 * 7.1 * kPlaneRate);
  EXPECT_EQ(net.counters().retransmitted, 0U);
}

TEST(Ecn, MovesLoadOffAMarkedPath) {
  const auto load = [](bool steer) {
    Settings settings = four_paths();
    settings.nic.steer_by_ecn = steer;
    Testbed net(settings);
    net.fault = [](const Transit& transit) {
      return Fault{.mark = on_bad_path(transit), .delay = on_bad_path(transit) ? 4us : 0us};
    };
    net.stream();
    EXPECT_GT(net.rate_over(1ms), 0.98 * 8 * kPlaneRate);
    return static_cast<double>(writes_over(net, 1ms, on_bad_path));
  };
  EXPECT_LT(load(true), 0.7 * load(false));
}

TEST(Ecn, RaisesTheRateThroughUnevenPaths) {
  const auto rate = [](bool steer) {
    Settings settings = four_paths();
    settings.network.planes = 1;
    settings.nic.steer_by_ecn = steer;
    Testbed net(settings.with_srv6());
    net.set_path_queue(0, 1, {.rate = 15e9, .limit = 130e3, .mark_from = 5e3, .trims = true});
    net.stream();
    net.run_for(1ms);
    return net.rate_over(2ms);
  };
  EXPECT_GT(rate(true), 1.2 * rate(false));
}

}  // namespace
}  // namespace mrc::engine::test
