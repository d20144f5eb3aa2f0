// Cases simple enough to work out by hand.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>

#include "sim/simulator/runs.hpp"

namespace mrc::sim::test {
namespace {

// Bytes of link time. The ACK that completes a write follows a SACK.
constexpr int kFullPacket = 4258;
constexpr int kSack = 178;
constexpr int kAck = 146;

Ticks one_packet(std::vector<std::string> overrides) {
  overrides.insert(overrides.begin(), {"fabric.planes=1", "traffic.0.size=4096"});
  return Outcome{kOneFlow, overrides}.finish;
}

Ticks by_hand(int links, int envelope_saved = 0) {
  constexpr Ticks kByte{80};
  return links * (1000ns + (kFullPacket + kSack - 2 * envelope_saved) * kByte) +
         (kAck - envelope_saved) * kByte;
}

TEST(Arithmetic, OnePacketIsStoredAndForwardedOnEachLink) {
  EXPECT_EQ(one_packet({}), by_hand(4));
  EXPECT_EQ(one_packet({"traffic.0.to=1"}), by_hand(2));
  EXPECT_EQ(one_packet({"fabric.tiers=3", "fabric.leaves_per_pod=1"}), by_hand(6));
}

TEST(Arithmetic, EachEncapsulationHasItsSize) {
  EXPECT_EQ(one_packet({"fabric.forwarding=ecmp"}), by_hand(4, 40));
  EXPECT_EQ(one_packet({"fabric.routing_header=true"}), by_hand(4, -24));
}

TEST(Arithmetic, SwitchesAndNicsAddTheirDelays) {
  EXPECT_EQ(one_packet({"fabric.switch_delay=300ns"}), by_hand(4) + 6 * 300ns);
  EXPECT_EQ(one_packet({"fabric.nic_delay=1us"}), by_hand(4) + 4 * 1us);
}

TEST(Arithmetic, OneFlowGetsAllThatHeadersLeave) {
  const Outcome run{kOneFlow, {"duration=300us"}};
  EXPECT_NEAR(run.gbps(50us, 300us), 800 * kEfficiency, 2);
  EXPECT_TRUE(run.complete);
  EXPECT_EQ(run.packets.retransmitted + run.packets.trimmed + run.packets.dropped, 0U);
}

TEST(Arithmetic, DefaultsSuitEveryLinkRate) {
  for (const int planes : {1, 8}) {
    for (const int gbps : {10, 25, 100, 400, 800, 1600}) {
      const Duration span = 20us * std::max(4000 / gbps / planes, 5);
      const Outcome run{
          kOneFlow,
          {fmt::format("fabric.planes={}", planes), fmt::format("fabric.link_rate={}Gb/s", gbps),
           fmt::format("duration={}ns", 2 * span.count()), "interval=20us"}};
      EXPECT_GT(run.gbps(span, 2 * span), 0.99 * planes * gbps * kEfficiency) << planes << " x " << gbps;
    }
  }
}

TEST(Arithmetic, SizesOnEitherSideOfEachBoundaryArriveWhole) {
  for (const uint64_t boundary : {1U, 4096U, 8192U, 16384U, 2048U * 4096}) {
    for (const uint64_t size : {boundary - 1, boundary, boundary + 1}) {
      const Outcome run{kOneFlow, {fmt::format("traffic.0.size={}", size)}};
      EXPECT_TRUE(run.complete) << size;
      EXPECT_EQ(run.first.bytes, size);
      EXPECT_EQ(run.packets.data, std::max<uint64_t>((size + 4095) / 4096, 1));
    }
  }
}

TEST(Arithmetic, AFlowMayBeLargerThan32Bits) {
  const uint64_t size = (uint64_t{1} << 32) + 1;
  const Outcome run{kOneFlow, {fmt::format("traffic.0.size={}", size)}};
  EXPECT_EQ(run.first.bytes, size);
  EXPECT_NEAR(run.first.goodput_gbps.mean, 800 * kEfficiency, 0.5);
}

TEST(Arithmetic, OversubscriptionDividesTheRate) {
  const Outcome run{
      kOneFlow,
      {"duration=600us", "fabric.planes=1", "fabric.uplinks=4", "traffic.0.from=0-15", "traffic.0.to=16-31"}};
  EXPECT_NEAR(run.gbps(200us, 600us), 400 * kEfficiency, 12);
}

TEST(Arithmetic, EveryMemberOfABundleCarriesItsShare) {
  for (const std::string forwarding : {"srv6", "ecmp", "structured"}) {
    const Outcome run{kOneFlow,
                      {"fabric.planes=1", "fabric.bundle=4", "fabric.forwarding=" + forwarding,
                       "traffic.0.from=0-15", "traffic.0.to=16-31", "traffic.0.size=1MB"}};
    std::map<fabric::Tier, int> carrying;
    for (const results::Link& link : run.links) {
      if (link.counters.bytes > 700'000) ++carrying[link.port.node.tier];
    }
    EXPECT_EQ(carrying[fabric::Tier::leaf], 32) << forwarding;
    EXPECT_EQ(carrying[fabric::Tier::spine], 16) << forwarding;
  }
}

}  // namespace
}  // namespace mrc::sim::test
