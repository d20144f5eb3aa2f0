// Idle fabrics, against arithmetic. At 100 Gb/s a byte takes 80 ps, and a frame has 24 more of them on a
// link.

#include "sim/roce/runs.hpp"

namespace mrc::sim::roce {
namespace {

constexpr Ticks kByte{80};
constexpr Ticks kAckHop = (82 + 24) * kByte + 500ns;

TEST(RoceTiming, OnePacketTakesItsLinksThereAndItsAckBack) {
  const Ticks hop = (78 + 16 + 1000 + 24) * kByte + 500ns + kAckHop;
  EXPECT_EQ(run_of(pair(0, 1, "1000")).flows[0].end, 2 * hop);
  EXPECT_EQ(run_of(pair(0, 15, "1000")).flows[0].end, 4 * hop);
  EXPECT_EQ(run_of(pair(0, 15, "1000"), {"fabric.tiers=3", "fabric.leaves_per_pod=2"}).flows[0].end, 6 * hop);
}

TEST(RoceTiming, PayloadIsPaddedToWholeWords) {
  const Results results = run_of(pair(0, 1, "1"));
  EXPECT_EQ(results.packets.bytes_sent, 78 + 16 + 4 + 82);
  EXPECT_EQ(results.flows[0].bytes, 1);
}

TEST(RoceTiming, OnlyAMessagesFirstPacketHasAnReth) {
  const Results results = run_of(pair(0, 15, "400KiB"));
  EXPECT_EQ(results.flows[0].end, 4 * (4214 * kByte + 500ns) + 99 * 4198 * kByte + 4 * kAckHop);
  EXPECT_EQ(results.packets.data, 100);
  EXPECT_EQ(results.packets.acknowledgements, 25);
  EXPECT_EQ(results.packets.bytes_sent, 16 + 100 * 4174 + 25 * 82);
  EXPECT_EQ(run_of(pair(0, 15, "400KiB"), {"transport.roce.ack_interval=1"}).packets.acknowledgements, 100);
}

TEST(RoceTiming, AWriteWithImmediateReleasesWhatWaitsAtItsReceiver) {
  scenario::Scenario relay = scenario_of(pair(0, 1, "1000"));
  relay.traffic[0].work =
      scenario::Flows{.flows = {{.from = 0, .to = 1, .size = 1000, .signals_when_received = 0},
                                {.from = 1, .to = 2, .size = 1000, .waits_for = 0}},
                      .triggers = {{}}};
  const Results results = simulate(relay, {});
  EXPECT_TRUE(results.complete);
  EXPECT_EQ(results.flows[1].start, 2 * ((78 + 16 + 4 + 1000 + 24) * kByte + 500ns));
}

TEST(RoceTiming, ALoneFlowReachesTheLineRate) {
  for (const double gbps : {10, 25, 100, 400, 800, 1600}) {
    for (const char* qps : {"transport.qps=1", "transport.qps=3"}) {
      const Results results =
          run_of(pair(0, 15, "32MB"), {fmt::format("fabric.link_rate={}Gb/s", gbps), qps});
      const double seconds = to_microseconds(results.flows[0].end - 4us) / 1e6;
      EXPECT_NEAR(32e6 * 8 / seconds / (gbps * 1e9 * kEfficiency), 1, 0.002) << gbps;
      EXPECT_EQ(results.packets.marked + results.packets.pauses + results.packets.retransmitted, 0);
    }
  }
}

TEST(RoceTiming, ANicServesItsQpsInTurn) {
  const Results results = run_of(pair(0, 1) + pair(0, 2) + pair(0, 15), {"duration=500us"});
  for (const results::Flow& flow : results.flows) EXPECT_NEAR(share_of_link(flow), 1.0 / 3, 0.005);
}

TEST(RoceTiming, AQpUsesOnePlaneAndAFlowsQpsUseThemAll) {
  for (const uint32_t qps : {1, 2, 4, 8}) {
    const Results results =
        run_of(pair(0, 15), {"duration=300us", "fabric.planes=4", fmt::format("transport.qps={}", qps)});
    EXPECT_NEAR(share_of_link(results.flows[0]), std::min(qps, 4U), 0.06);
  }
}

TEST(RoceTiming, TheFlowsOfASenderAndOfAnIncastSpreadOverThePlanes) {
  const Overrides four_planes{"duration=300us", "fabric.planes=4"};
  for (const std::string& traffic : {pair(0, 1) + pair(0, 5) + pair(0, 9) + pair(0, 13), incast("4-7")}) {
    for (const results::Flow& flow : run_of(traffic, four_planes).flows) EXPECT_GT(share_of_link(flow), 0.98);
  }
}

}  // namespace
}  // namespace mrc::sim::roce
