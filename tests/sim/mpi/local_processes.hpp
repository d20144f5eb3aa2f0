#pragma once

// MPI's processes, played by threads.

#include <deque>
#include <mutex>
#include <thread>

#include "sim/mpi/communicator.hpp"

namespace mrc::mpi::test {

struct Wires {
  uint32_t processes;
  std::vector<std::deque<Bytes>> queues{size_t{processes} * processes};  // by sender and then by receiver
  std::vector<size_t> unread = std::vector<size_t>(processes);           // bytes, by sender
  size_t most_unread = 0;
  std::mutex mutex;
};

// As strict as MPI may be: a message is its sender's until it has been taken.
class LocalBackend final : public Backend {
 public:
  LocalBackend(Wires& wires, uint32_t process) : wires_(wires), self_(process) {}

  uint32_t self() const override { return self_; }
  uint32_t size() const override { return wires_.processes; }
  uint32_t processes_on_machine() const override { return wires_.processes; }

  void send(uint32_t to, Bytes message) override {
    const std::lock_guard lock{wires_.mutex};
    wires_.most_unread = std::max(wires_.most_unread, wires_.unread[self_] += message.size());
    wires_.queues[self_ * size() + to].push_back(std::move(message));
  }

  std::optional<Bytes> poll(uint32_t from) override {
    const std::lock_guard lock{wires_.mutex};
    std::deque<Bytes>& queue = wires_.queues[from * size() + self_];
    if (queue.empty()) return std::nullopt;
    Bytes message = std::move(queue.front());
    queue.pop_front();
    wires_.unread[from] -= message.size();
    return message;
  }

  size_t backlog() override {
    const std::lock_guard lock{wires_.mutex};
    return wires_.unread[self_];
  }

 private:
  Wires& wires_;
  uint32_t self_;
};

// Small, so that a small fabric's packets go in many.
constexpr size_t kPieceBytes = 500;

// Throws what the leader does. Returns the most bytes that one process had under way.
inline size_t on_processes(uint32_t count, const std::function<void(Communicator&)>& work) {
  Wires wires{count};
  const auto be = [&](uint32_t process) {
    Communicator processes{std::make_unique<LocalBackend>(wires, process), kPieceBytes};
    processes.together([&] { work(processes); });
  };
  {
    std::vector<std::jthread> followers;
    for (uint32_t process = 1; process < count; ++process) followers.emplace_back(be, process);
    be(0);
  }
  return wires.most_unread;
}

}  // namespace mrc::mpi::test
