#include "sim/report/timeline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sim/report/fields.hpp"

namespace mrc::report {
namespace {

constexpr auto kSummedColumns = std::to_array<std::pair<std::string_view, double Interval::*>>({
    {"bytes", &Interval::bytes},
    {"retransmitted_packets", &Interval::retransmitted},
    {"trimmed_packets", &Interval::trimmed},
    {"marked_packets", &Interval::marked},
    {"dropped_packets", &Interval::dropped},
    {"pause_frames", &Interval::pauses},
    {"evs_retired", &Interval::evs_retired},
    {"evs_restored", &Interval::evs_restored},
    {"planes_suspected", &Interval::planes_suspected},
    {"planes_restored", &Interval::planes_restored},
});

class IntervalColumns {
 public:
  IntervalColumns(const CsvReader& csv, const TimelineShape& shape) {
    for (const auto& [name, member] : kSummedColumns) values_.emplace_back(csv.column(name), member);
    values_.insert(values_.end(), {{csv.column("start_us"), &Interval::start_us},
                                   {csv.column("end_us"), &Interval::end_us},
                                   {csv.column("peak_queue_bytes"), &Interval::peak_queue}});
    while (planes_.size() < shape.planes)
      planes_.push_back(csv.column(fmt::format("p{}_bytes", planes_.size())));
    while (traffics_.size() < shape.traffics)
      traffics_.push_back(csv.column(fmt::format("traffic{}_bytes", traffics_.size())));
  }

  Interval read(const CsvReader& csv) const {
    Interval interval;
    for (const auto& [column, member] : values_) interval.*member = amount_in(csv, column);
    for (const size_t column : planes_) interval.bytes_by_plane.push_back(amount_in(csv, column));
    for (const size_t column : traffics_) interval.bytes_by_traffic.push_back(amount_in(csv, column));
    return interval;
  }

 private:
  std::vector<std::pair<size_t, double Interval::*>> values_;
  std::vector<size_t> planes_;
  std::vector<size_t> traffics_;
};

void extend(Interval& interval, const Interval& next) {
  interval.end_us = next.end_us;
  interval.peak_queue = std::max(interval.peak_queue, next.peak_queue);
  for (const auto& [name, member] : kSummedColumns) interval.*member += next.*member;
  for (const auto list : {&Interval::bytes_by_plane, &Interval::bytes_by_traffic}) {
    for (size_t at = 0; at < (next.*list).size(); ++at) (interval.*list)[at] += (next.*list)[at];
  }
}

Timeline in_pairs(const Timeline& timeline) {
  Timeline pairs;
  for (size_t at = 0; at + 1 < timeline.size(); at += 2)
    extend(pairs.emplace_back(timeline[at]), timeline[at + 1]);
  return pairs;
}

// The end of a run may leave a sliver, whose rate would be noise.
void absorb_sliver(Timeline& timeline) {
  const auto length = [](const Interval& interval) { return interval.end_us - interval.start_us; };
  if (timeline.size() < 2 || length(timeline.back()) >= length(timeline.front()) / 2) return;
  extend(timeline[timeline.size() - 2], timeline.back());
  timeline.pop_back();
}

}  // namespace

Timeline read_timeline(const std::filesystem::path& path, const TimelineShape& shape) {
  CsvReader csv{path};
  const IntervalColumns columns{csv, shape};
  Timeline timeline;
  size_t rows_in_each = 1;
  for (size_t row = 0; csv.next_row(); ++row) {
    Interval interval = columns.read(csv);
    if (interval.end_us < interval.start_us || (row > 0 && interval.start_us < timeline.back().start_us))
      csv.fail("the rows are not in order of time");
    if (row == rows_in_each * shape.most_intervals) {
      timeline = in_pairs(timeline);
      rows_in_each *= 2;
    }
    if (row % rows_in_each == 0) {
      timeline.push_back(std::move(interval));
    } else {
      extend(timeline.back(), interval);
    }
  }
  absorb_sliver(timeline);
  return timeline;
}

}  // namespace mrc::report
