// The keys that make a simulated NIC run as a software device does.

#include <gtest/gtest.h>

#include "sim/scenario/scenarios.hpp"
#include "sim/simulator/runs.hpp"

namespace mrc::sim::test {
namespace {

Outcome on_slow_links(std::vector<std::string> keys) {
  keys.insert(keys.begin(), {"fabric.link_rate=1Gb/s", "fabric.planes=2", "traffic.size=8MB"});
  return Outcome{kOneFlow, keys};
}

TEST(DeviceSettings, TheirDefaultsAreThoseOfANic) {
  EXPECT_EQ(on_slow_links({}).digest,
            on_slow_links({"transport={measure_rate = false, jitter = '0s', burst = 1, burst_time = '0s'}"})
                .digest);
}

TEST(DeviceSettings, AQpThatMeasuresFindsTheRateAndKeepsWithinItsWindow) {
  const Outcome told = on_slow_links({});
  const Outcome measuring = on_slow_links({"transport.measure_rate=true", "transport.jitter=300us"});
  EXPECT_NE(measuring.digest, told.digest);
  EXPECT_GT(measuring.first.goodput_gbps.mean, 0.9 * 2 * kEfficiency);

  const Outcome held =
      on_slow_links({"transport.measure_rate=true", "transport.window=20kB", "watch.flows=0"});
  for (const results::FlowReading& reading : held.watched.flows.at(0).readings)
    ASSERT_LE(reading.window.value_or(0), 20'000U);
}

TEST(DeviceSettings, JitterDelaysTheRepairOfALoss) {
  const auto pause_us = [](const std::string& jitter) {
    return on_slow_links(
               {"transport.jitter=" + jitter, "fault=[{where = 'nic16', kind = 'loss', loss = '0.5%'}]"})
        .first.longest_pause_us;
  };
  EXPECT_GT(pause_us("5ms"), 2 * pause_us("0s"));
}

TEST(DeviceSettings, ABurstKeepsToOnePathWithinItsTime) {
  const auto spines_used = [](const std::string& keys) {
    const Outcome run =
        on_slow_links({"fabric.planes=1", "fabric.link_delay=1ms", "traffic.size=64KiB", keys});
    return std::ranges::count_if(run.links, [](const results::Link& link) {
      return link.port.node.tier == fabric::Tier::spine && link.counters.bytes >= 4096;
    });
  };
  EXPECT_LE(spines_used("transport.burst=8"), 2);
  EXPECT_GE(spines_used("transport.burst=1"), 8);
  EXPECT_GE(spines_used("transport={burst = 8, burst_time = '10us'}"), 8);
}

TEST(DeviceSettings, AreRefusedOutOfRange) {
  scenario::test::expect_refusals({{"transport.burst=0", "transport.burst"},
                                   {"transport.burst=1025", "1024"},
                                   {"transport.jitter=2s", "the most is 1s"},
                                   {"transport.burst_time=2s", "the most is 1s"}},
                                  [](const std::string& key) { on_slow_links({key}); });
}

}  // namespace
}  // namespace mrc::sim::test
