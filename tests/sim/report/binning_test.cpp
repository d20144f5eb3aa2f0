#include <fmt/core.h>

#include "base/text/scratch.hpp"
#include "sim/report/link_loads.hpp"
#include "sim/report/scales.hpp"
#include "sim/report/timeline.hpp"

namespace mrc::report {
namespace {

constexpr const char* kLinksHeader =
    "link,from,to,utilisation_percent,peak_queue_bytes,lost_packets,overflowed_packets,no_carrier_packets,"
    "trimmed_packets,paused_us\n";

TEST(Histogram, KeepsTheShapeAndALoneStraggler) {
  Histogram histogram;
  for (int value = 1; value <= 99'999; ++value) histogram.add(value);
  histogram.add(200'000);
  const std::vector<Point> points = histogram.cumulative(200'000);
  EXPECT_LT(points.size(), 300);
  EXPECT_GT(points.size(), 50);
  for (size_t at = 1; at + 1 < points.size(); ++at) EXPECT_DOUBLE_EQ(points[at].y, points[at].x / 2000);
  EXPECT_EQ(std::pair(points.back().x, points.back().y), std::pair(200'000.0, 50.0));
}

TEST(Timeline, JoinsRowsWithoutLosingAByteOrAPeak) {
  std::string csv =
      "start_us,end_us,bytes,p0_bytes,peak_queue_bytes,retransmitted_packets,trimmed_packets,marked_packets,"
      "dropped_packets,pause_frames,evs_retired,evs_restored,planes_suspected,planes_restored\n";
  for (int row = 0; row < 1001; ++row)
    csv += fmt::format("{},{},10,7,{},0,0,0,0,0,0,0,0,0\n", row, row + 1, row == 300 ? 99 : 1);
  const test::Scratch scratch;
  const Timeline timeline = read_timeline(scratch.write("series.csv", csv), {1, 0, 10});
  ASSERT_EQ(timeline.size(), 8);
  for (const Interval& interval : timeline) {
    EXPECT_EQ(interval.end_us, std::min(interval.start_us + 128, 1001.0));
    EXPECT_EQ(interval.bytes, 10 * (interval.end_us - interval.start_us));
    EXPECT_EQ(interval.bytes_by_plane.at(0), 7 * (interval.end_us - interval.start_us));
    EXPECT_EQ(interval.peak_queue, interval.start_us == 256 ? 99 : 1);
  }
}

TEST(LinkLoads, FindOneBadLinkAmongTwoMillion) {
  const test::Scratch scratch;
  const auto path = scratch.write("links.csv", std::string(kLinksHeader) +
                                                   "a,p7.leaf511,p7.spine9,64,100,0,0,0,0,0\n"
                                                   "b,p7.spine8,p7.leaf500,32,200,1,2,4,0,0\n"
                                                   "c,nic131071.p0,p0.leaf511,50,0,0,0,0,0,0\n");
  LinkLoads loads = read_link_loads(path, {131'072, 8, 256, 512, 256, 256, 0, 256, 0}, 8192);
  ASSERT_EQ(loads.grids.size(), 2);
  LinkGrid& grid = loads.grids[1];
  EXPECT_EQ(grid.cells.size(), 8192);
  const LinkGrid::Cell& cell = grid.cells[7 * 1024 + 31 * 32 + 1];
  EXPECT_EQ(std::tuple(cell.links, cell.busiest, cell.peak_queue, cell.dropped), std::tuple(128, 64, 200, 7));
  EXPECT_EQ(cell.load_sums, (std::array<double, 2>{32, 64}));
  EXPECT_EQ(loads.grids[0].cells[1023].busiest, 50);
  EXPECT_EQ(loads.worst.at(0).name, "b");
  EXPECT_EQ(loads.switch_queues.count(), 2);
}

TEST(LinkLoads, PlaceThreeTiersAndLeaveUnwiredPortsEmpty) {
  const test::Scratch scratch;
  const Wiring wiring{7, 1, 2, 4, 4, 2, 2, 2, 4};
  const auto read = [&](const char* row) {
    return read_link_loads(scratch.write("links.csv", std::string(kLinksHeader) + row), wiring, 100);
  };
  LinkLoads loads = read("a,p0.core3,p0.spine3,10,0,0,0,0,0,0\nb,p0.leaf2,p0.spine3,20,0,0,0,0,0,0\n");
  EXPECT_EQ(loads.grids.at(0).at(0, 3, 1).links, 0);
  EXPECT_EQ(loads.grids.at(1).at(0, 2, 1).busiest, 20);
  EXPECT_EQ(std::pair(loads.grids.at(2).at(0, 3, 1).busiest, loads.grids.at(2).at(0, 3, 1).links),
            std::pair(10.0, 2.0));
  EXPECT_TRUE(
      test::refuses([&] { read("a,nic7.p0,p0.leaf3,0,0,0,0,0,0,0\n"); }, "links.csv:2: 'nic7.p0' is not"));
  EXPECT_TRUE(test::refuses([&] { read("a,p0.leaf0,p0.core0,0,0,0,0,0,0,0\n"); }, "no such link"));
}

TEST(Scales, MoveMarksWithTheirAxis) {
  Chart chart{.x = {"time"}, .series = {{"", {{5000, 7}}}}, .marks = {{"", 1000, 2000}}};
  fit_x_unit(chart, time_unit);
  EXPECT_EQ(chart.x.title, "time (ms)");
  EXPECT_EQ(std::tuple(chart.series[0].points[0].x, chart.marks[0].at, chart.marks[0].until),
            std::tuple(5, 1, 2));
  EXPECT_EQ(with_micro_signs("5 us, 2 users, tell us, 7 us"), "5 µs, 2 users, tell us, 7 µs");
}

}  // namespace
}  // namespace mrc::report
