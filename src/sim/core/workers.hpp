#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace mrc::sim {

// Threads that share out a list of tasks, many thousand times a second. The caller is thread 0, and never
// waits for one that has not taken a task, so too few cores cost little.
class Workers {
 public:
  using Task = std::function<void(uint32_t task, unsigned thread)>;

  explicit Workers(unsigned threads);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { stop(); }

  // Returns when all have run, and rethrows what one of them threw. Unless `shared`, the caller runs them
  // all.
  void run(uint32_t tasks, bool shared, const Task& task);

 private:
  static constexpr int32_t kStop = -1;

  void serve(unsigned thread);
  void work(unsigned thread);
  void stop();

  const Task* task_ = nullptr;
  alignas(64) std::atomic<int32_t> untaken_{0};
  alignas(64) std::atomic<int32_t> unfinished_{0};
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace mrc::sim
