#include <gtest/gtest.h>

#include "sim/mpi/local_processes.hpp"
#include "softmrc/error.hpp"

namespace mrc::mpi::test {
namespace {

template <class Failure>
std::string failure_of(uint32_t count, const std::function<void(Communicator&)>& work) {
  try {
    on_processes(count, work);
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "none";
}

// Every process counts to `items` for every other.
void flood(Communicator& processes, uint32_t items) {
  std::vector<uint32_t> next(processes.size());
  processes.exchange(
      [&](uint32_t to, Communicator::Outbox& outbox) {
        for (uint32_t item = 0; item < items; ++item) {
          outbox.put(to).put(item);
          outbox.may_cut();
        }
      },
      [&](uint32_t from, Serializer& piece) {
        while (piece.has_more()) {
          ASSERT_EQ(piece.take<uint32_t>(), processes.self());
          ASSERT_EQ(piece.take<uint32_t>(), next[from]++);
        }
      });
  for (uint32_t from = 0; from < processes.size(); ++from)
    EXPECT_EQ(next[from], from == processes.self() ? 0 : items);
}

TEST(Serializer, GivesBackWhatWasPut) {
  using Nested = std::vector<std::optional<std::string>>;
  const Nested nested{"", std::nullopt, std::string(1000, 'x')};
  Serializer serializer{Serializer::of(2.5, nested, std::vector<int>{}).release()};
  EXPECT_EQ(serializer.take<double>(), 2.5);
  EXPECT_EQ(serializer.take<Nested>(), nested);
  std::vector<int> replaced{1};
  serializer.put_or_take(replaced);
  EXPECT_TRUE(replaced.empty() && !serializer.has_more());
}

TEST(Communicator, ExchangesMuchWhileHoldingLittle) {
  const size_t held = on_processes(4, [](Communicator& processes) {
    for (const uint32_t items : {0, 5000, 1}) flood(processes, items);
    EXPECT_EQ(processes.all(processes.self() * 10), (std::vector<uint32_t>{0, 10, 20, 30}));
    EXPECT_GT(processes.bytes_sent(), 3 * 5000 * 8U);
  });
  EXPECT_LT(held, 12 * kPieceBytes);
}

TEST(Communicator, AFailureAnywhereEndsAllAndReachesTheLeader) {
  for (const uint32_t failing : {0, 2}) {
    const auto work = [failing](Communicator& processes) {
      flood(processes, 100);
      if (processes.self() == failing) throw Error("broke");
      while (processes.self() == 3) processes.receive(1);
      while (true) flood(processes, 2000);
    };
    EXPECT_EQ(failure_of<Error>(4, work), failing == 0 ? "broke" : "rank 2: broke");
  }
  const auto last_fails = [](Communicator& processes) {
    if (processes.self() == 2) throw std::bad_alloc{};
  };
  EXPECT_EQ(failure_of<Error>(3, last_fails), "rank 2: ran out of memory");
}

TEST(Communicator, RefusesProcessesThatDisagree) {
  const auto differ = [](Communicator& processes) { processes.require_same(processes.self() / 2, "halves"); };
  EXPECT_TRUE(failure_of<BadInput>(3, differ).starts_with("ranks 0 and 2 differ in halves"));
  const auto one_leaves = [](Communicator& processes) {
    if (processes.self() != 1) flood(processes, 1);
  };
  EXPECT_TRUE(failure_of<Error>(3, one_leaves).starts_with("a rank ended before the others"));
}

}  // namespace
}  // namespace mrc::mpi::test
