#include "tools/perf/workloads.hpp"

#include <algorithm>

#include "base/core/ring.hpp"
#include "tools/perf/histogram.hpp"

namespace mrc::perf {
namespace {

constexpr Duration kLongestWarmUp = 200ms;

// Returns the QP that it took.
uint32_t post_ping(Channel& channel, Work& work, Tally& tally) {
  const auto qp = static_cast<uint32_t>(tally.posted++ % channel.qps());
  const uint64_t offset = work.slots.next_offset();
  channel.ping(qp, work.source.subspan(offset, work.slots.write_size()), offset);
  return qp;
}

// Lets some of the QPs write at a time, one write each, and times them while they do.
class Turns {
 public:
  Turns(uint32_t qps, uint32_t at_once, Time start) {
    began_.fill(start);
    for (uint32_t qp = at_once; qp < qps; ++qp) waiting_.push_back(qp);
  }

  // Ends the turn of `qp` and returns the QP that has waited longest, which is itself if none waits.
  uint32_t pass_on(uint32_t qp, Tally& tally) {
    if (waiting_.empty()) return qp;
    const Time time = now();
    tally.turns_by_qp[qp] += time - began_[qp];
    const uint32_t next = waiting_.front();
    waiting_.pop_front();
    waiting_.push_back(qp);
    began_[next] = time;
    return next;
  }

 private:
  Ring<uint32_t> waiting_;
  std::array<Time, kMaxQps> began_{};
};

Latency one_way(const Histogram& round_trips) {
  return {.min = round_trips.min() / 2,
          .mean = round_trips.mean() / 2,
          .p50 = round_trips.percentile(0.5) / 2,
          .p90 = round_trips.percentile(0.9) / 2,
          .p99 = round_trips.percentile(0.99) / 2,
          .p999 = round_trips.percentile(0.999) / 2,
          .max = round_trips.max() / 2};
}

}  // namespace

Tally stream_writes(Channel& channel, Work work) {
  Tally tally;
  const auto post = [&](uint32_t qp) {
    const uint64_t offset = work.slots.next_offset();
    channel.write(qp, work.source.subspan(offset, work.slots.write_size()), offset);
    ++tally.posted;
  };

  const Time start = now();
  const uint32_t at_once = std::min(work.qps_at_once, channel.qps());
  Turns turns(channel.qps(), at_once, start);
  for (uint32_t round = 0; round < work.depth; ++round) {
    for (uint32_t qp = 0; qp < at_once; ++qp) post(qp);
  }
  Time last_completion{};
  for (uint64_t completed = 0; completed < tally.posted;) {
    const std::span<const uint32_t> qps = channel.poll();
    const bool more = channel.recently() < start + work.duration && !channel.stopping();
    if (qps.empty()) continue;
    if (completed != 0)
      tally.longest_pause = std::max(tally.longest_pause, channel.recently() - last_completion);
    last_completion = channel.recently();
    completed += qps.size();
    for (const uint32_t qp : qps) {
      ++tally.writes_by_qp[qp];
      const uint32_t next = turns.pass_on(qp, tally);
      if (more) post(next);
    }
  }
  tally.elapsed = now() - start;
  return tally;
}

Tally absorb_writes(Channel& channel) {
  while (!channel.peer_awaits_exchange()) channel.poll();
  return {};
}

Tally send_pings(Channel& channel, Work work) {
  Tally tally;
  Histogram round_trips;
  const auto round_trip = [&] {
    const uint32_t qp = post_ping(channel, work, tally);
    while (!channel.take_ping()) channel.poll();
    return qp;
  };

  const Time warm = now() + std::min(work.duration / 10, kLongestWarmUp);
  do {
    round_trip();
  } while (now() < warm);

  // One reading of the clock ends a round trip and starts the next, so no time goes uncounted.
  const Time start = now();
  Time last = start;
  do {
    ++tally.writes_by_qp[round_trip()];
    const Time time = now();
    round_trips.add(time - last);
    last = time;
  } while (last < start + work.duration && !channel.stopping());
  tally.elapsed = last - start;
  tally.latency = one_way(round_trips);
  return tally;
}

Tally answer_pings(Channel& channel, Work work) {
  Tally tally;
  while (!channel.peer_awaits_exchange()) {
    if (channel.take_ping()) {
      post_ping(channel, work, tally);
    } else {
      channel.poll();
    }
  }
  return tally;
}

}  // namespace mrc::perf
