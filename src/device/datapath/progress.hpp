#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/os/clock.hpp"
#include "base/os/file_descriptor.hpp"
#include "device/datapath/datapath.hpp"

namespace mrc::device {

class ControlThread;

// A mutex that a thread in a tight loop cannot keep from the others.
class PoliteMutex {
 public:
  void lock() {
    while (waiting_.load(std::memory_order_relaxed) != 0) std::this_thread::yield();
    if (mutex_.try_lock()) return;
    ++waiting_;
    mutex_.lock();
    --waiting_;
  }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
  std::atomic<unsigned> waiting_{0};
};

// Decides which thread runs the datapath. The program's own do, inside their calls, so that a
// message needs no hand-over. A background thread stands by, and takes over when those calls stop.
// At most one thread sleeps on the sockets.
class Progress {
 public:
  // With this many writes under way an acknowledgement is imminent. Whoever takes it in sends the
  // newer writes too, together, for a fraction of the system calls.
  static constexpr uint32_t kWritesSentAtOnce = 4;

  // Exclusive use of the datapath. On release it wakes the sleeper, if there is now something for it to do.
  class Lock {
   public:
    explicit Lock(Progress& progress) : progress_(progress), lock_(progress.mutex_) {}
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { progress_.wake_if_needed(); }

    Datapath& operator*() const { return progress_.datapath_; }
    Datapath* operator->() const { return &progress_.datapath_; }

    // One turn on behalf of the program. Returns whether anything happened.
    bool turn(Time now) { return progress_.program_turn(now); }
    // Sends what the program has just posted.
    void send(Time now) { progress_.program_send(now); }
    // Gives up the datapath until something may have happened, or `until`.
    void sleep(Time until) { progress_.program_sleep(lock_, until); }
    // For a program that is about to wait for packets without calling: the background thread then
    // watches the sockets at once, and goes on doing so.
    void keep_watch(bool wanted) { progress_.keep_watch(wanted); }

   private:
    Progress& progress_;
    std::unique_lock<PoliteMutex> lock_;
  };

  // `after_background_turn` runs with the datapath locked.
  explicit Progress(const DeviceOptions& options, std::function<void(Datapath&)> after_background_turn = {});
  ~Progress();

  // Null for a NIC of a fabric in this process, which has no controller.
  ControlThread* control_thread() const { return control_thread_.get(); }

 private:
  using Guard = std::unique_lock<PoliteMutex>;
  enum class Sleeper : uint8_t { none, background, program };

  bool program_turn(Time now);
  void program_send(Time now);
  void program_sleep(Guard& lock, Time until);
  void note_return(Time now);
  void keep_watch(bool wanted);
  void stand_by();
  void run_in_background();
  void sleep_on_sockets(Guard& lock, Sleeper who, Time until);
  void wake_if_needed();
  void wake();

  Datapath datapath_;
  std::function<void(Datapath&)> after_background_turn_;
  FileDescriptor wake_event_;
  PoliteMutex mutex_;
  std::condition_variable_any followers_;  // program threads that wait while another has the sockets
  unsigned follower_count_ = 0;
  Time sleeping_until_{};
  engine::PortMask ports_before_sleep_ = 0;
  Time completed_at_ = kNever;  // when a turn last handed the program a lone small message
  bool returns_promptly_ = false;
  bool woken_ = false;
  std::atomic<Sleeper> sleeper_{Sleeper::none};
  std::atomic<uint64_t> program_turns_{0};
  std::atomic<bool> program_at_work_{false};
  std::atomic<bool> stopping_{false};
  std::atomic<bool> watch_wanted_{false};
  std::mutex stand_by_mutex_;
  std::condition_variable stand_by_ended_;
  std::unique_ptr<ControlThread> control_thread_;
  std::thread thread_;
};

}  // namespace mrc::device
