#include "fabric/model/port.hpp"

#include <gtest/gtest.h>

#include <map>

#include "fabric/model/fabrics.hpp"
#include "fabric/model/frame_class.hpp"
#include "fabric/model/frames.hpp"
#include "protocol/wire/bytes.hpp"
#include "protocol/wire/switching.hpp"

namespace mrc::fabric::test {
namespace {

using wire::TrafficClass;
using wire::Trim;
using Picoseconds = std::chrono::duration<int64_t, std::pico>;

struct TestPacket {
  int id = 0;
  uint32_t size = 1000;
  TrafficClass traffic_class = TrafficClass::trimmable;
  bool marked = false;
};

// A port, and the far end of its link.
template <class Ticks = Duration>
struct Link {
  explicit Link(const PortSettings& initial, bool last_hop = false, uint64_t seed = 1)
      : settings(initial), port(settings, last_hop, seed) {}

  static uint32_t size(const TestPacket& packet) { return packet.size; }
  static bool is_control(const TestPacket& packet) { return packet.traffic_class >= TrafficClass::trimmed; }
  static bool mark(TestPacket& packet) { return packet.marked = true; }
  static bool trim(TestPacket& packet, Trim where) {
    if (packet.traffic_class != TrafficClass::trimmable) return false;
    packet = {packet.id, 100,
              where == Trim::last_hop ? TrafficClass::trimmed_last_hop : TrafficClass::trimmed};
    return true;
  }
  void deliver(TestPacket packet, Ticks arrival) {
    delivered.push_back(packet);
    arrivals.emplace_back(packet.id, arrival.count());
  }
  void drop(TestPacket packet, PortDrop reason) { drops[packet.id] = reason; }

  void send(Ticks now, int count = 1, TestPacket packet = {}) {
    for (; count > 0; --count) {
      packet.id = sent++;
      port.enqueue(now, packet, *this);
    }
  }
  void finish() { port.drain(Ticks::max(), *this); }

  PortSettings settings;
  Port<TestPacket, Ticks> port;
  int sent = 0;
  std::vector<TestPacket> delivered;
  std::vector<std::pair<int, int64_t>> arrivals;
  std::map<int, PortDrop> drops;
};

using Arrivals = std::vector<std::pair<int, int64_t>>;
using Drops = std::map<int, PortDrop>;

// A byte a nanosecond.
constexpr PortSettings kSimple{
    .rate = 8e9, .delay = 500ns, .overhead = 0, .buffer = 3000, .control_buffer = 200, .ecn = false};
constexpr TestPacket kControl{.size = 100, .traffic_class = TrafficClass::control};

PortSettings with_buffer(uint32_t buffer) {
  PortSettings settings = kSimple;
  settings.buffer = buffer;
  return settings;
}

TEST(Port, SerialisesThenDelays) {
  Link link{kSimple};
  link.send(100ns, 2);
  EXPECT_EQ(link.port.next_departure(), 1100ns);
  link.send(5000ns);
  EXPECT_EQ(link.arrivals, (Arrivals{{0, 1600}, {1, 2600}, {2, 6500}}));
  EXPECT_EQ(link.port.next_departure(), kNever);
}

TEST(Port, KeepsItsRateWhateverTheTick) {
  // 4,218 + 24 bytes take 42.42 ns at 800 Gb/s.
  const PortSettings settings{.rate = 800e9, .buffer = 1 << 30, .ecn = false};
  Link<Picoseconds> fine{settings};
  Link<Duration> coarse{settings};
  fine.send({}, 1000, {.size = 4218});
  coarse.send({}, 1000, {.size = 4218});
  fine.finish();
  coarse.finish();
  EXPECT_EQ(fine.arrivals.front().second, 42'420);
  EXPECT_EQ(fine.arrivals.back().second, 42'420'000);
  EXPECT_LE(std::abs(coarse.arrivals.back().second - 42'420), 1);
}

// Covers R7.5.5.1-1.
TEST(Port, LetsControlOvertakeAndDropsItWhenFullWithoutTrimOrMark) {
  PortSettings settings = kSimple;
  settings.ecn = true;
  Link link{settings};
  link.send(0ns, 3);
  link.send(10ns, 3, kControl);
  link.finish();
  EXPECT_EQ(link.arrivals, (Arrivals{{0, 1500}, {3, 1600}, {4, 1700}, {1, 2700}, {2, 3700}}));
  EXPECT_EQ(link.drops, (Drops{{5, PortDrop::overflow}}));
  EXPECT_FALSE(link.delivered[1].marked || link.delivered[2].marked);
  EXPECT_TRUE(link.delivered[3].marked);
  EXPECT_EQ(link.port.counters().trimmed, 0U);
}

// Covers R7.5.5.1-5.
TEST(Port, TrimsWhatOverflowsAndSendsTheHeaderFirst) {
  for (const bool last_hop : {false, true}) {
    Link link{kSimple, last_hop};
    link.send(0ns, 7);
    link.finish();
    EXPECT_EQ(link.arrivals, (Arrivals{{0, 1500}, {4, 1600}, {5, 1700}, {1, 2700}, {2, 3700}, {3, 4700}}));
    EXPECT_EQ(link.delivered[1].traffic_class,
              last_hop ? TrafficClass::trimmed_last_hop : TrafficClass::trimmed);
    EXPECT_EQ(link.drops, (Drops{{6, PortDrop::overflow}}));
    EXPECT_EQ(link.port.counters().trimmed, 3U);
    EXPECT_EQ(link.port.counters().bytes, 4200U);
    EXPECT_EQ(link.port.counters().peak_queue, 3000U);
  }
}

// Covers R7.5.5.1-4.
TEST(Port, DropsTheTailOfWhatItMayNotTrim) {
  Link untrimmable{kSimple};
  untrimmable.send(0ns, 5, {.traffic_class = TrafficClass::no_trim});
  EXPECT_EQ(untrimmable.drops, (Drops{{4, PortDrop::overflow}}));

  Link plain{kSimple};
  plain.settings.trimming = false;
  plain.send(0ns, 5);
  EXPECT_EQ(plain.drops, (Drops{{4, PortDrop::overflow}}));
}

constexpr PortSettings kMarking{
    .rate = 8e9, .overhead = 0, .buffer = 100'000, .ecn_min = 10'000, .ecn_max = 50'000};

// Holds `queued` packets behind each of 4,000 that leave.
uint64_t marks_at(int queued, const PortSettings& settings = kMarking, bool last_hop = false,
                  uint64_t seed = 1) {
  Link link{settings, last_hop, seed};
  link.send(0ns, queued + 2);
  for (int step = 1; step <= 4000; ++step) link.send(step * 1us);
  return link.port.counters().marked;
}

// Covers R9.3.1-4, R7.5.5.1-4.
TEST(Port, MarksMoreOftenBetweenItsTwoThresholds) {
  EXPECT_EQ(marks_at(10), 0U);
  EXPECT_NEAR(static_cast<double>(marks_at(20)), 1000, 100);
  EXPECT_NEAR(static_cast<double>(marks_at(40)), 3000, 100);
  EXPECT_EQ(marks_at(50), 4000U);
  EXPECT_EQ(marks_at(30), marks_at(30));
  EXPECT_NE(marks_at(30), marks_at(30, kMarking, false, 2));
}

TEST(Port, MarksOnTheLastHopOnlyIfAsked) {
  PortSettings settings = kMarking;
  EXPECT_EQ(marks_at(60, settings, true), 0U);
  settings.ecn_on_last_hop = true;
  EXPECT_EQ(marks_at(60, settings, true), 4000U);
  settings.ecn = false;
  EXPECT_EQ(marks_at(60, settings), 0U);
}

TEST(Port, GivesTheSameResultsHoweverLateItIsDrainedAndLosesTrackOfNothing) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Link prompt{kSimple};
    Link late{kSimple};
    Random random(seed);
    Time now{};
    for (int step = 0; step < 500; ++step) {
      now += Duration{random.below(800)};
      while (prompt.port.next_departure() <= now) prompt.port.drain(prompt.port.next_departure(), prompt);
      const TestPacket packet = random.chance(0.3) ? kControl : TestPacket{.size = 200 + random.below(1000)};
      prompt.send(now, 1, packet);
      late.send(now, 1, packet);
    }
    prompt.finish();
    late.finish();
    ASSERT_EQ(prompt.arrivals, late.arrivals);
    ASSERT_EQ(late.arrivals.size() + late.drops.size(), 500U);
    ASSERT_EQ(late.port.counters().dropped(), late.drops.size());
    for (size_t at = 1; at < late.arrivals.size(); ++at)
      ASSERT_GE(late.arrivals[at].second - late.arrivals[at - 1].second, late.delivered[at].size);
  }
}

TEST(Port, CatchesUpAfterALateWakeButNoFurtherThanAllowed) {
  PortSettings settings = kSimple;
  settings.catch_up = 3us;
  Link link{settings};
  link.send(100us, 5);
  link.finish();
  EXPECT_EQ(link.arrivals, (Arrivals{{0, 100'500}, {1, 100'500}, {2, 100'500}, {3, 101'500}, {4, 102'500}}));
}

TEST(Port, NeverQueuesAtAnUnlimitedRate) {
  Link link{PortSettings{.delay = 7ns}};
  link.send(10ns, 2);
  link.send(9ns);
  EXPECT_EQ(link.arrivals, (Arrivals{{0, 17}, {1, 17}, {2, 17}}));
}

TEST(Port, EmptiesWithoutCarrierAndResumesWithIt) {
  Link link{kSimple};
  link.send(0ns, 4);
  link.port.set_condition(1500ns, {.carrier = false}, link);
  link.send(1600ns);
  link.port.set_condition(9us, {}, link);
  link.send(9us);
  EXPECT_EQ(link.arrivals, (Arrivals{{0, 1500}, {1, 2500}, {5, 10'500}}));
  EXPECT_EQ(link.drops,
            (Drops{{2, PortDrop::no_carrier}, {3, PortDrop::no_carrier}, {4, PortDrop::no_carrier}}));
}

TEST(Port, SlowsDownFromTheNextPacketOn) {
  Link link{kSimple};
  link.send(0ns, 3);
  link.port.set_condition(1200ns, {.rate_factor = 0.25}, link);
  link.finish();
  EXPECT_EQ(link.arrivals, (Arrivals{{0, 1500}, {1, 2500}, {2, 6500}}));
}

TEST(Port, LosesItsShareAfterSpendingLinkTimeOnIt) {
  Link link{with_buffer(1 << 30)};
  link.port.set_condition(0ns, {.drop_share = 0.05}, link);
  link.send(0ns, 10'000);
  link.finish();
  EXPECT_NEAR(static_cast<double>(link.port.counters().lost), 500, 70);
  EXPECT_EQ(link.port.free_at(), 10ms);
}

struct FrameLink {
  static uint32_t size(const Bytes& frame) { return static_cast<uint32_t>(frame.size()); }
  static bool is_control(const Bytes& frame) { return is_control_frame(frame, {}); }
  static bool mark(Bytes& frame) { return wire::mark_congestion(frame, {}); }
  static bool trim(Bytes& frame, Trim where) {
    const size_t left = wire::trim_frame(frame, {}, where).size();
    if (left > 0) frame.resize(left);
    return left > 0;
  }
  void deliver(Bytes frame, Time /*arrival*/) { frames.push_back(std::move(frame)); }
  static void drop(const Bytes& /*frame*/, PortDrop /*reason*/) { ADD_FAILURE(); }

  std::vector<Bytes> frames;
};

// Covers R7.5.3-1, R7.5.5.2-4.
TEST(Port, TrimsRealFramesAfterTheTsethAndLeavesTheUdpLength) {
  const Topology lab{kLab};
  const auto path = path_address(lab, lab.path(0, 3, 0, 0));
  const Bytes whole = make_frame(lab, {.to = 3, .path = path, .segment = path, .payload_size = 1024});
  const PortSettings settings = kSimple;
  Port<Bytes> port{settings, true, 1};
  FrameLink link;
  for (int count = 0; count < 4; ++count) port.enqueue(0ns, whole, link);
  port.drain(kNever, link);

  ASSERT_EQ(link.frames.size(), 4U);
  const Bytes& cut = link.frames[1];
  ASSERT_EQ(cut.size(), 146U);
  EXPECT_TRUE(std::equal(cut.begin() + 20, cut.end(), whole.begin() + 20));
  EXPECT_EQ(wire::load16(&cut[122]), 1024 + 48);
  wire::Frame frame;
  ASSERT_EQ(wire::decode_frame(cut, {}, frame), wire::DecodeStatus::ok);
  EXPECT_EQ(frame.trim, Trim::last_hop);
  EXPECT_TRUE(is_control_frame(cut, {}));
  EXPECT_FALSE(is_control_frame(whole, {}));
  EXPECT_TRUE(is_control_frame(make_frame(lab, {.traffic_class = TrafficClass::control}), {}));
}

}  // namespace
}  // namespace mrc::fabric::test
