#pragma once

// Ranks as threads of one process.

#include <deque>
#include <mutex>
#include <thread>

#include "sim/mpi/communicator.hpp"

namespace mrc::mpi::test {

struct Wires {
  uint32_t ranks;
  std::vector<std::deque<Bytes>> queues{size_t{ranks} * ranks};  // by sender and then by receiver
  std::vector<size_t> unread = std::vector<size_t>(ranks);       // bytes, by sender
  size_t most_unread = 0;
  std::mutex mutex;
};

// As strict as MPI may be: a message is its sender's until it has been taken.
class LocalCarrier final : public Carrier {
 public:
  LocalCarrier(Wires& wires, uint32_t rank) : wires_(wires), rank_(rank) {}

  uint32_t rank() const override { return rank_; }
  uint32_t size() const override { return wires_.ranks; }
  uint32_t ranks_on_machine() const override { return wires_.ranks; }

  void send(uint32_t to, Bytes message) override {
    const std::lock_guard lock{wires_.mutex};
    wires_.most_unread = std::max(wires_.most_unread, wires_.unread[rank_] += message.size());
    wires_.queues[rank_ * size() + to].push_back(std::move(message));
  }

  std::optional<Bytes> poll(uint32_t from) override {
    const std::lock_guard lock{wires_.mutex};
    std::deque<Bytes>& queue = wires_.queues[from * size() + rank_];
    if (queue.empty()) return std::nullopt;
    Bytes message = std::move(queue.front());
    queue.pop_front();
    wires_.unread[from] -= message.size();
    return message;
  }

  size_t backlog() override {
    const std::lock_guard lock{wires_.mutex};
    return wires_.unread[rank_];
  }

 private:
  Wires& wires_;
  uint32_t rank_;
};

// Small, so that a small fabric's packets go in many.
constexpr size_t kPieceBytes = 500;

// Throws what the leader does. Returns the most bytes that one rank had under way.
inline size_t on_ranks(uint32_t count, const std::function<void(Ranks&)>& work) {
  Wires wires{count};
  const auto be = [&](uint32_t rank) {
    Ranks ranks{std::make_unique<LocalCarrier>(wires, rank), kPieceBytes};
    ranks.together([&] { work(ranks); });
  };
  {
    std::vector<std::jthread> followers;
    for (uint32_t rank = 1; rank < count; ++rank) followers.emplace_back(be, rank);
    be(0);
  }
  return wires.most_unread;
}

}  // namespace mrc::mpi::test
