// Executes the schedules on numbers.

#include <gtest/gtest.h>

#include <deque>
#include <set>

#include "base/core/random.hpp"
#include "protocol/collective/runner.hpp"

namespace mrc::collective {
namespace {

using Buffer = std::vector<uint64_t>;
using Reduce = uint64_t (*)(uint64_t, uint64_t);

uint64_t add(uint64_t held, uint64_t received) { return held + received; }
// Neither commutative nor associative, so the result tells the order.
uint64_t fingerprint(uint64_t held, uint64_t received) { return mix(held) + 3 * received; }

uint64_t input(uint32_t rank, uint64_t index) { return mix((uint64_t{rank} << 32) + index + 1); }

// Ranks post, connections deliver and ranks take in a random order. As with RDMA, a write reads its source
// as late as its delivery, and a copy lands without asking the receiver.
class Cluster {
 public:
  Cluster(const Shape& shape, uint64_t seed, Reduce reduce = add)
      : schedule_(shape), random_(seed), reduce_(reduce), wires_(schedule_.connections()) {
    const auto length = static_cast<uint64_t>(counted_length(shape));
    for (uint32_t rank = 0; rank < shape.ranks; ++rank) {
      Rank& state = ranks_.emplace_back(Rank{Runner{schedule_, rank}, Buffer(length), Buffer(length)});
      for (uint64_t index = 0; index < length; ++index) state.data[index] = input(rank, index);
      state.runner.start();
    }
    while (act()) {
    }
    for (const Rank& rank : ranks_) EXPECT_TRUE(rank.runner.done());
    for (const Wire& wire : wires_) EXPECT_TRUE(wire.closed && wire.aside.empty());
    EXPECT_EQ(static_cast<double>(moved_), schedule_.total_length());
    EXPECT_LE(static_cast<double>(writes_), schedule_.total_writes());
  }

  const Schedule& schedule() const { return schedule_; }
  const Buffer& result(uint32_t rank) { return target(rank); }

 private:
  struct Rank {
    Runner runner;
    Buffer data;
    Buffer output;
  };
  struct Wire {
    std::deque<Transfer> posted;
    std::deque<std::pair<Transfer, Buffer>> aside;
    bool closed = false;
  };

  Buffer& target(uint32_t rank) {
    const Operation operation = schedule_.shape().operation;
    const bool apart = operation == Operation::all_to_all || operation == Operation::send_receive;
    return apart ? ranks_[rank].output : ranks_[rank].data;
  }

  bool act() {
    const auto count = static_cast<uint32_t>(ranks_.size());
    const auto choices = static_cast<uint32_t>(2 * count + wires_.size());
    for (uint32_t first = random_.below(choices), tried = 0; tried < choices; ++tried) {
      const uint32_t choice = (first + tried) % choices;
      if (choice < count       ? post(choice)
          : choice < 2 * count ? take(choice - count)
                               : deliver(choice - 2 * count))
        return true;
    }
    return false;
  }

  bool post(uint32_t rank) {
    const std::optional<Runner::Write> write =
        ranks_[rank].runner.next_write(rank % 3 == 0 ? UINT64_MAX : rank - 1);
    if (!write) return false;
    const Transfer& transfer = write->transfer;
    const uint64_t number = schedule_.connection_of(transfer);
    const Connection connection = schedule_.connection(number);
    EXPECT_TRUE(connection.from == rank && connection.to == transfer.to && connection.lane == transfer.lane);
    Wire& wire = wires_.at(number);
    EXPECT_TRUE(!wire.closed && transfer.to != rank && transfer.source.length <= schedule_.shape().chunk);
    wire.closed = write->last_on_connection;
    wire.posted.push_back(transfer);
    moved_ += transfer.source.length;
    ++writes_;
    return true;
  }

  bool deliver(uint32_t number) {
    Wire& wire = wires_[number];
    if (wire.posted.empty()) return false;
    const Transfer transfer = wire.posted.front();
    wire.posted.pop_front();
    Buffer payload;
    for (uint64_t index = 0; index < transfer.source.length; ++index) {
      payload.push_back(ranks_[transfer.from].data.at(transfer.source.offset + index));
      if (!transfer.reduces) target(transfer.to).at(transfer.destination + index) = payload.back();
    }
    wire.aside.emplace_back(transfer, std::move(payload));
    ranks_[transfer.to].runner.on_arrival(transfer.lane);
    return true;
  }

  bool take(uint32_t rank) {
    const std::optional<Transfer> transfer = ranks_[rank].runner.take();
    if (!transfer) return false;
    auto& aside = wires_.at(schedule_.connection_of(*transfer)).aside;
    EXPECT_TRUE(aside.at(0).first == *transfer);
    for (uint64_t index = 0; transfer->reduces && index < transfer->source.length; ++index) {
      uint64_t& held = target(rank).at(transfer->destination + index);
      held = reduce_(held, aside.front().second.at(index));
    }
    aside.pop_front();
    return true;
  }

  Schedule schedule_;
  Random random_;
  Reduce reduce_;
  std::vector<Rank> ranks_;
  std::vector<Wire> wires_;
  uint64_t moved_ = 0;
  uint64_t writes_ = 0;
};

// Calls check(cluster, shape) for many rank counts, lengths and chunks.
template <class Check>
void for_many_shapes(Operation operation, Check check) {
  uint64_t seed = 0;
  for (const Algorithm algorithm : {Algorithm::ring, Algorithm::halving_doubling}) {
    if (algorithm != Algorithm::ring && !has_algorithms(operation)) continue;
    for (const uint32_t ranks : {1, 2, 3, 4, 5, 6, 7, 8, 11, 15, 16, 17}) {
      for (const uint64_t length : {0U, 1U, ranks - 1, ranks, ranks + 1, 3 * ranks + 2}) {
        for (const uint64_t chunk : {uint64_t{1}, uint64_t{3}, Shape{}.chunk}) {
          if (operation == Operation::all_to_all && length / 8 > chunk) continue;
          const Shape shape{operation, algorithm, ranks,
                            length,    chunk,     static_cast<uint32_t>(++seed % ranks)};
          SCOPED_TRACE(testing::Message() << "algorithm " << static_cast<int>(algorithm) << ", " << ranks
                                          << " ranks, length " << length << ", chunk " << chunk);
          Cluster cluster{shape, seed};
          for (uint32_t rank = 0; rank < ranks; ++rank) check(cluster, shape, rank);
          if (testing::Test::HasFailure()) return;
        }
      }
    }
  }
}

void expect_sums(const Buffer& result, Range range, uint32_t ranks) {
  for (uint64_t index = range.offset; index < range.end(); ++index) {
    uint64_t sum = 0;
    for (uint32_t rank = 0; rank < ranks; ++rank) sum += input(rank, index);
    ASSERT_EQ(result[index], sum) << index;
  }
}

void expect_copy(const Buffer& result, Range range, uint32_t from, uint64_t offset) {
  for (uint64_t index = 0; index < range.length; ++index)
    ASSERT_EQ(result[range.offset + index], input(from, offset + index)) << index << " from " << from;
}

TEST(Collective, AllReduceLeavesEverySumEverywhere) {
  for_many_shapes(Operation::all_reduce, [](Cluster& cluster, const Shape& shape, uint32_t rank) {
    expect_sums(cluster.result(rank), {0, shape.length}, shape.ranks);
  });
}

TEST(Collective, ReduceScatterLeavesEachRankItsSums) {
  for_many_shapes(Operation::reduce_scatter, [](Cluster& cluster, const Shape& shape, uint32_t rank) {
    expect_sums(cluster.result(rank), cluster.schedule().block(rank), shape.ranks);
  });
}

TEST(Collective, AllGatherLeavesEveryBlockEverywhere) {
  for_many_shapes(Operation::all_gather, [](Cluster& cluster, const Shape& shape, uint32_t rank) {
    uint64_t covered = 0;
    for (uint32_t owner = 0; owner < shape.ranks; ++owner) {
      const Range block = cluster.schedule().block(owner);
      expect_copy(cluster.result(rank), block, owner, covered);
      covered += block.length;
    }
    EXPECT_EQ(covered, shape.length);
  });
}

TEST(Collective, AllToAllTransposes) {
  for_many_shapes(Operation::all_to_all, [](Cluster& cluster, const Shape& shape, uint32_t rank) {
    for (uint32_t from = 0; from < shape.ranks; ++from) {
      if (from == rank) continue;
      expect_copy(cluster.result(rank), {from * shape.length, shape.length}, from, rank * shape.length);
    }
  });
}

TEST(Collective, SendReceiveShiftsByOne) {
  for_many_shapes(Operation::send_receive, [](Cluster& cluster, const Shape& shape, uint32_t rank) {
    if (shape.ranks > 1) expect_copy(cluster.result((rank + 1) % shape.ranks), {0, shape.length}, rank, 0);
  });
}

TEST(Collective, BroadcastCopiesTheRoot) {
  for_many_shapes(Operation::broadcast, [](Cluster& cluster, const Shape& shape, uint32_t rank) {
    expect_copy(cluster.result(rank), {0, shape.length}, shape.root, 0);
  });
}

TEST(Collective, TheOrderOfReductionIgnoresDeliveryAndChunks) {
  for (const Algorithm algorithm : {Algorithm::ring, Algorithm::halving_doubling}) {
    for (const uint32_t ranks : {3, 8, 13}) {
      Shape shape{Operation::all_reduce, algorithm, ranks, 41};
      const Buffer expected = Cluster{shape, 0, fingerprint}.result(0);
      for (shape.chunk = 1; shape.chunk <= 10; ++shape.chunk) {
        Cluster cluster{shape, shape.chunk, fingerprint};
        for (uint32_t rank = 0; rank < ranks; ++rank) ASSERT_EQ(cluster.result(rank), expected);
      }
    }
  }
}

TEST(Collective, AnEmptyAllReduceIsABarrier) {
  for (const Algorithm algorithm : {Algorithm::ring, Algorithm::halving_doubling}) {
    const Schedule schedule{{Operation::all_reduce, algorithm, 11}};
    for (uint32_t late = 0; late < 11; ++late) {
      std::vector<Runner> runners;
      runners.reserve(11);
      for (uint32_t rank = 0; rank < 11; ++rank) runners.emplace_back(schedule, rank);
      const auto count_done = [&] {
        for (uint32_t round = 0; round <= schedule.steps(); ++round) {
          for (Runner& runner : runners) {
            while (runner.take()) {
            }
            while (const auto write = runner.next_write())
              runners[write->transfer.to].on_arrival(write->transfer.lane);
          }
        }
        return std::count_if(runners.begin(), runners.end(),
                             [](const Runner& runner) { return runner.done(); });
      };
      for (uint32_t rank = 0; rank < 11; ++rank)
        if (rank != late) runners[rank].start();
      EXPECT_EQ(count_done(), 1);  // the one that has not started
      runners[late].start();
      EXPECT_EQ(count_done(), 11);
    }
  }
}

TEST(Collective, ARingPassesOnAChunkBeforeTheNextArrives) {
  const Schedule schedule{{Operation::all_reduce, Algorithm::ring, 4, 40, 4}};
  Runner runner{schedule, 0};
  runner.start();
  for (const Range range : {Range{30, 4}, Range{34, 4}, Range{38, 2}})
    EXPECT_EQ(runner.next_write().value().transfer.source, range);
  EXPECT_FALSE(runner.next_write());
  runner.on_arrival(0);
  EXPECT_FALSE(runner.next_write());
  EXPECT_EQ(runner.take().value().destination, 20U);
  EXPECT_EQ(runner.next_write().value().transfer.source, (Range{20, 4}));
  EXPECT_FALSE(runner.next_write());
}

TEST(Collective, AnExchangeRunsOnlyALittleAheadOfItsPartner) {
  const Schedule schedule{{Operation::all_reduce, Algorithm::halving_doubling, 4, 40, 4}};
  Runner runner{schedule, 0};
  runner.start();
  const auto count_writes = [&] {
    int count = 0;
    while (runner.next_write(4)) ++count;
    return count;
  };
  EXPECT_EQ(count_writes(), 2);
  runner.on_arrival(0);
  ASSERT_TRUE(runner.take());
  EXPECT_EQ(count_writes(), 3);
}

TEST(Collective, EachStepOfAnAllToAllIsAPermutation) {
  const Schedule schedule{{.operation = Operation::all_to_all, .ranks = 9, .length = 1}};
  for (uint32_t step = 0; step < schedule.steps(); ++step) {
    std::set<uint32_t> targets;
    for (uint32_t rank = 0; rank < 9; ++rank) targets.insert(schedule.send(rank, step).value().to);
    EXPECT_EQ(targets.size(), 9U);
  }
}

TEST(Collective, HugeShapesAreArithmetic) {
  constexpr uint64_t kLength = uint64_t{1} << 60;
  const Schedule ring{{Operation::all_reduce, Algorithm::ring, 1 << 20, kLength}};
  EXPECT_EQ(ring.send(0, 0).value().source, (Range{kLength - (kLength >> 20), kLength >> 20}));
  const Schedule halving{{Operation::all_reduce, Algorithm::halving_doubling, 131'072, kLength}};
  EXPECT_EQ(halving.steps(), 34U);
  EXPECT_EQ(halving.send(0, 0), (Transfer{0, 1, 0, {kLength / 2, kLength / 2}, kLength / 2, true}));
  const Schedule all{{.operation = Operation::all_to_all, .ranks = 131'072}};
  EXPECT_EQ(all.connections(), uint64_t{131'072} * 131'071);
  EXPECT_EQ(all.connection(all.connections() - 1).to, 131'070U);
}

TEST(Collective, BandwidthsAreThoseOfNcclTests) {
  const auto shape = [](Operation operation) {
    return Shape{.operation = operation, .ranks = 4, .length = 100};
  };
  EXPECT_EQ(bus_factor(shape(Operation::all_reduce)), 1.5);
  EXPECT_EQ(bus_factor(shape(Operation::all_gather)), 0.75);
  EXPECT_EQ(bus_factor(shape(Operation::reduce_scatter)), 0.75);
  EXPECT_EQ(bus_factor(shape(Operation::all_to_all)), 0.75);
  EXPECT_EQ(bus_factor(shape(Operation::send_receive)), 1);
  EXPECT_EQ(counted_length(shape(Operation::all_gather)), 100);
  EXPECT_EQ(counted_length(shape(Operation::all_to_all)), 400);
}

}  // namespace
}  // namespace mrc::collective
