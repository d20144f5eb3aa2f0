#include <set>

#include "sim/roce/runs.hpp"

namespace mrc::sim::roce {
namespace {

// Congestion, loss and a lost link, so that every setting has something to act on.
uint64_t digest_with(const std::string& setting) {
  const std::string tables = "[transport.roce]\nswitch_buffer = '1MB'\nincrease_period = '20us'\n" +
                             incast("2-9", "2MB") + fault("nic9", "silent", 30us, 1500us) +
                             fault("p0.spine0", "down", 200us);
  return run_of(tables, {"duration=1500us", "transport.qps=2", setting}).digest;
}

TEST(RoceSettings, EachHasAnEffect) {
  std::set<uint64_t> digests{digest_with("seed=1")};
  for (const std::string setting : {"dcqcn=original",
                                    "dcqcn=nvidia",
                                    "dcqcn=off",
                                    "pfc=false",
                                    "switch_buffer=2MB",
                                    "buffer_share=50%",
                                    "retransmit_timeout=300us",
                                    "retries=0",
                                    "ack_interval=4KiB",
                                    "reconvergence=100us",
                                    "gain=10%",
                                    "alpha_period=10us",
                                    "decrease_period=0us",
                                    "decrease_period=20us",
                                    "cnp_gap=20us",
                                    "increase_period=55us",
                                    "byte_counter=10kB",
                                    "fast_recovery_steps=5",
                                    "additive_increase=1Gb/s",
                                    "hyper_increase=5Gb/s",
                                    "min_rate=5Gb/s",
                                    "ecn_min=1kB",
                                    "ecn_max=40kB",
                                    "ecn_probability=100%"})
    EXPECT_TRUE(digests.insert(digest_with("transport.roce." + setting)).second) << setting;
  for (const char* setting : {"fabric.ecn_min=2kB", "fabric.ecn_max=30kB"})
    EXPECT_TRUE(digests.insert(digest_with(setting)).second) << setting;
  EXPECT_EQ(digest_with("fabric.ecn=false"), digest_with("transport.roce.dcqcn=off"));
}

TEST(RoceSettings, TheEndsOfEveryRangeRun) {
  for (const std::string setting : {"switch_buffer=16KiB",
                                    "switch_buffer=64GiB",
                                    "buffer_share=0.001%",
                                    "retransmit_timeout=1us",
                                    "retransmit_timeout=3600s",
                                    "ack_interval=1",
                                    "ack_interval=1GiB",
                                    "reconvergence=0s",
                                    "reconvergence=3600s",
                                    "gain=0.001%",
                                    "gain=100%",
                                    "alpha_period=100ns",
                                    "alpha_period=1s",
                                    "decrease_period=1ns",
                                    "decrease_period=1s",
                                    "cnp_gap=0s",
                                    "cnp_gap=1s",
                                    "increase_period=1us",
                                    "increase_period=1s",
                                    "byte_counter=1",
                                    "fast_recovery_steps=0",
                                    "fast_recovery_steps=1000",
                                    "additive_increase=100Tb/s",
                                    "hyper_increase=100kb/s",
                                    "min_rate=100kb/s",
                                    "min_rate=100Tb/s",
                                    "ecn_min=0",
                                    "ecn_min=64GiB",
                                    "ecn_max=0"})
    EXPECT_NE(digest_with("transport.roce." + setting), 0) << setting;
}

TEST(RoceSettings, MistakesAreRefusedWithTheirPlaceAndAWayOut) {
  for (const auto& [line, complaint] : std::initializer_list<std::pair<const char*, const char*>>{
           {"dcqcn = 'hppc'", "'hpcc'"},
           {"reconverge = '1ms'", "'reconvergence'"},
           {"retries = 8", "0 to 7"},
           {"increase_period = '0us'", "1 us to 1 s"},
           {"gain = '0%'", "0.001% to 100%"},
           {"ecn_max = '1kB'\necn_min = '2kB'", "ecn_max: out of range"}}) {
    try {
      scenario_of(fmt::format("[transport.roce]\n{}\n", line) + pair(0, 1, "1"));
      ADD_FAILURE() << line;
    } catch (const BadInput& error) {
      const std::string message = error.what();
      EXPECT_NE(message.find(":8: transport.roce"), message.npos) << message;
      EXPECT_NE(message.find(complaint), message.npos) << message;
    }
  }
}

TEST(RoceSettings, TheExampleShowsAVictimOfPfc) {
  const scenario::Source example{.file = MRC_SCENARIOS "/sim-roce.toml",
                                 .overrides = {"duration=2ms", "transport.roce.dcqcn=off"}};
  const Results results = simulate(load(example).scenario, {});
  EXPECT_TRUE(results.complete);
  EXPECT_LT(share_of_link(results.flows.back(), 400e9), 0.5);
}

}  // namespace
}  // namespace mrc::sim::roce
