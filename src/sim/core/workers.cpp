#include "sim/core/workers.hpp"

#include <algorithm>
#include <utility>

namespace mrc::sim {
namespace {

// Waking a thread takes as long as a window of a small fabric, so they first look again for about as long.
template <class Ready>
void await(std::atomic<int32_t>& count, Ready ready) {
  constexpr int kLooks = 200;
  for (int look = 0;; ++look) {
    const int32_t seen = count.load();
    if (ready(seen)) return;
    if (look < kLooks) {
      std::this_thread::yield();
    } else {
      count.wait(seen);
    }
  }
}

}  // namespace

Workers::Workers(unsigned threads) {
  try {
    for (unsigned thread = 1; thread < threads; ++thread)
      threads_.emplace_back([this, thread] { serve(thread); });
  } catch (...) {
    stop();
    throw;
  }
}

void Workers::stop() {
  untaken_ = kStop;
  untaken_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::run(uint32_t tasks, bool shared, const Task& task) {
  if (!shared || threads_.empty() || tasks < 2) {
    for (uint32_t number = 0; number < tasks; ++number) task(number, 0);
    return;
  }
  task_ = &task;
  unfinished_ = static_cast<int32_t>(tasks);
  untaken_ = static_cast<int32_t>(tasks);
  untaken_.notify_all();
  work(0);
  await(unfinished_, [](int32_t count) { return count == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Workers::serve(unsigned thread) {
  while (untaken_ != kStop) {
    await(untaken_, [](int32_t count) { return count != 0; });
    work(thread);
  }
}

// Shares shrink towards the end, so that there are few of them and the threads still finish together.
void Workers::work(unsigned thread) {
  for (int32_t left = untaken_; left > 0;) {
    const int32_t share = std::clamp(left / 64, 1, 32);
    if (!untaken_.compare_exchange_weak(left, left - share)) continue;
    try {
      for (int32_t number = left - share; number < left; ++number) (*task_)(number, thread);
    } catch (...) {
      const std::lock_guard lock{failure_mutex_};
      failure_ = std::current_exception();
    }
    if ((unfinished_ -= share) == 0) unfinished_.notify_all();
    left = untaken_;
  }
}

}  // namespace mrc::sim
