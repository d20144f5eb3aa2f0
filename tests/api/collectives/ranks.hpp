#pragma once

#include <gtest/gtest.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "softmrc/group.hpp"

namespace mrc::test {

using namespace std::chrono_literals;

class MemoryStore {
 public:
  Store view() {
    return {[this](const std::string& key, const std::string& value) {
              const std::lock_guard lock(mutex_);
              values_[key] = value;
              changed_.notify_all();
            },
            [this](const std::string& key, std::chrono::milliseconds timeout) -> std::optional<std::string> {
              std::unique_lock lock(mutex_);
              if (!changed_.wait_for(lock, timeout, [&] { return values_.contains(key); }))
                return std::nullopt;
              return values_[key];
            }};
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::string> values_;
};

// The message of the Error that `action` throws, or nothing.
inline std::string failure_of(const std::function<void()>& action) {
  try {
    action();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

inline void on_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int rank = 0; rank < count; ++rank)
    threads.emplace_back([&, rank] { EXPECT_EQ(failure_of([&] { body(rank); }), "") << "on rank " << rank; });
  for (std::thread& thread : threads) thread.join();
}

inline GroupOptions options_for(int rank, int size, MemoryStore& store) {
  return {.rank = rank, .size = size, .timeout = 60s, .store = store.view(), .device = std::nullopt};
}

// A whole group in this process. Operations do not block, so one thread can play every rank.
class Ranks {
 public:
  explicit Ranks(int size, const std::function<void(GroupOptions&)>& adjust = {}) : groups_(size) {
    MemoryStore store;
    on_threads(size, [&](int rank) {
      GroupOptions options = options_for(rank, size, store);
      if (adjust) adjust(options);
      groups_[rank] = std::make_unique<Group>(options);
    });
  }
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks() {
    on_threads(size(), [&](int rank) { groups_[rank].reset(); });
  }

  int size() const { return static_cast<int>(groups_.size()); }
  Group& operator[](int rank) { return *groups_[rank]; }

  // Starts an operation on each rank but `absent`, and returns how each failed.
  std::vector<std::string> failures(const std::function<Work(Group&, int)>& start, int absent = -1) {
    std::vector<Work> works;
    for (int rank = 0; rank < size(); ++rank)
      if (rank != absent) works.push_back(start(*groups_[rank], rank));
    std::vector<std::string> messages;
    messages.reserve(works.size());
    for (const Work& work : works) messages.push_back(failure_of([&] { work.wait(); }));
    return messages;
  }

  void run(const std::function<Work(Group&, int)>& start) {
    for (const std::string& message : failures(start)) EXPECT_EQ(message, "");
  }

 private:
  std::vector<std::unique_ptr<Group>> groups_;
};

inline void expect_in(const std::string& message, const std::string& part) {
  EXPECT_NE(message.find(part), std::string::npos) << "'" << message << "' lacks '" << part << "'";
}

inline void expect_in_all(const std::vector<std::string>& messages, const std::string& part) {
  for (const std::string& message : messages) expect_in(message, part);
}

}  // namespace mrc::test
