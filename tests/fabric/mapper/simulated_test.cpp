// The mapper in the simulator. Its tests of trust, in tests/sim/simulator, have it too.

#include <gtest/gtest.h>

#include "sim/results/json.hpp"
#include "sim/results/summary.hpp"
#include "sim/scenario/reader.hpp"
#include "sim/simulator/simulate.hpp"

namespace mrc::mapper {
namespace {

scenario::Scenario example(std::vector<std::string> overrides) {
  overrides.insert(overrides.end(), {"traffic.message=unset", "traffic.depth=unset"});
  return scenario::load({.file = MRC_SCENARIOS "/sim-mapper.toml", .overrides = overrides}).scenario;
}

uint64_t retransmitted_from(const results::Results& results, Time from) {
  uint64_t sum = 0;
  for (const results::Sample& sample :
       std::span{results.series.samples}.subspan(from / results.series.interval))
    sum += sample.retransmitted;
  return sum;
}

TEST(SimulatedMapper, NamesFaultsWithinItsBudgetAndLiftsTheRepaired) {
  const scenario::Scenario scenario = example({"duration=2ms"});
  const results::Results results = sim::simulate(scenario, {});
  const Json json = to_json(scenario, results);
  const std::vector<Json> suspects = json["suspects"].items();
  ASSERT_EQ(suspects.size(), 1U);
  EXPECT_EQ(suspects[0]["where"].as_string(), "nic40.p2");
  EXPECT_NEAR(suspects[0]["loss"].as_number().value(), 0.05, 0.03);

  const std::vector<Json> lifted = json["mapper"]["lifted"].items();
  ASSERT_EQ(lifted.size(), 1U);
  EXPECT_EQ(lifted[0]["where"].as_string(), "p0.spine3");
  EXPECT_NEAR(lifted[0]["named_us"].as_number().value(), 250, 50);
  EXPECT_NEAR(lifted[0]["lifted_us"].as_number().value(), 800, 200);
  EXPECT_NEAR(json["mapper"]["busiest_link_share"].as_number().value(), 0.00095, 0.00005);
  EXPECT_NE(summary(scenario, results).find("The mapper suspects nic40.p2 (loses"), std::string::npos);
}

TEST(SimulatedMapper, SaysWhenARunWasTooShortToPlaceItsLosses) {
  const scenario::Scenario scenario = example({"duration=60us", "fault.1.at=0us"});
  EXPECT_NE(summary(scenario, sim::simulate(scenario, {})).find("only a longer run"), std::string::npos);
}

TEST(SimulatedMapper, TheShareThatItReportsIsWhatTheLinksCarried) {
  const results::Results results = sim::simulate(
      scenario::parse(
          "duration = '2ms'\n[fabric]\nnics = 8\nuplink_rate = '50Gb/s'\n[mapper]\nenabled = true"),
      {.details = true});
  double busiest = 0;
  for (const results::Link& link : results.links) {
    const auto bytes = static_cast<double>(link.counters.bytes + 24 * link.counters.packets);
    busiest = std::max(busiest, 8 * bytes / link.rate / 2e-3);
  }
  EXPECT_LT(busiest, 0.001);
  EXPECT_NEAR(results.mapping.value().busiest_share, busiest, 0.03 * busiest);
}

TEST(SimulatedMapper, ItsDenylistCuresALossyNicLinkAtEitherEnd) {
  for (const char* where : {"fault.0.where=nic40.p2", "fault.0.where=nic0.p2"}) {
    for (const char* forwarding : {"fabric.forwarding=srv6", "fabric.forwarding=ecmp"}) {
      std::vector<std::string> overrides{where,
                                         forwarding,
                                         "duration=1ms",
                                         "mapper.budget=0.5%",
                                         "fabric.nics=48",
                                         "fabric.planes=4",
                                         "fault.1.until=210us"};
      EXPECT_EQ(retransmitted_from(sim::simulate(example(overrides), {.details = true}), 600us), 0U) << where;
      overrides.emplace_back("mapper.deny=false");
      EXPECT_GT(retransmitted_from(sim::simulate(example(overrides), {.details = true}), 600us), 10U)
          << where;
    }
  }
}

TEST(SimulatedMapper, WritesThatWaitForEachOtherGainFromTheCure) {
  const auto delivered = [](const char* deny) {
    const scenario::Source source{.file = MRC_SCENARIOS "/sim-mapper.toml",
                                  .overrides = {deny, "duration=3ms"}};
    return static_cast<double>(sim::simulate(scenario::load(source).scenario, {}).flows.at(0).bytes);
  };
  EXPECT_GT(delivered("mapper.deny=true"), 1.1 * delivered("mapper.deny=false"));
}

TEST(SimulatedMapper, DeniesAPlaneOnlyTowardsTheLossyNicAndOnlyUntilItsRepair) {
  const results::Results results = sim::simulate(scenario::parse(R"(
    duration = "1500us"
    interval = "100us"
    fabric = {nics = 4, planes = 2, nics_per_leaf = 2}
    mapper = {enabled = true, budget = "0.5%"}
    fault = [{where = "nic2.p1", kind = "loss", loss = "20%", until = "600us"}]
    traffic = [{pattern = "pair", from = 0, to = 2, start = "200us"},
               {pattern = "pair", from = 0, to = 3, size = "2MB", start = "200us"}])"),
                                                 {.details = true});
  const std::vector<results::Sample>& samples = results.series.samples;
  EXPECT_EQ(results.packets.retransmitted, 0U);
  EXPECT_GT(samples[2].bytes_by_plane[1], 500'000U);
  EXPECT_EQ(samples[5].bytes_by_plane[1], 0U);
  EXPECT_GT(samples[14].bytes_by_plane[1], 1'000'000U);
}

TEST(SimulatedMapper, NeverDeniesTheOnlyWay) {
  const results::Results results = sim::simulate(
      example({"fabric.planes=1", "fault.0.where=nic40.p0", "traffic.size=20MB", "duration=unset"}), {});
  EXPECT_TRUE(results.complete);
  EXPECT_EQ(to_string(results.mapping.value().suspects.at(0).where), "nic40.p0");
}

TEST(SimulatedMapper, NamesNothingUnderAnIncastThatOverflowsPriorityQueues) {
  for (const char* buffer :
       {"fabric.control_buffer=1MiB", "fabric.control_buffer=30kB", "fabric.control_buffer=1kB"}) {
    const results::Results results = sim::simulate(scenario::parse(R"(
      duration = "300us"
      fabric = {nics = 512, planes = 1, nics_per_leaf = 64}
      transport = {nscc = false, window = "200kB"}
      mapper = {enabled = true}
      traffic = [{pattern = "incast"}])",
                                                                   {buffer}),
                                                   {});
    const results::Mapping& mapping = results.mapping.value();
    EXPECT_GT(results.packets.overflowed, 0U) << buffer;
    EXPECT_GT(mapping.totals.set_aside, 0U) << buffer;
    EXPECT_EQ(mapping.suspects.size() + mapping.lifted.size(), 0U) << buffer;
  }
}

TEST(SimulatedMapper, RefusesSettingsOutOfRange) {
  for (const char* bad : {"mapper.budget=0%", "mapper.budget=50%", "mapper.interval=0s", "mapper.deny=2"})
    EXPECT_THROW(example({bad}), BadInput) << bad;
}

}  // namespace
}  // namespace mrc::mapper
