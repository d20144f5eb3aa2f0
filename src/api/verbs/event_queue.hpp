#pragma once

#include <infiniband/verbs.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/os/file_descriptor.hpp"

namespace mrc::verbs {

// An object cannot be destroyed while the program holds an event about it.
class SOFTMRC_API Receipts {
 public:
  void issue();
  void acknowledge(unsigned count);
  void wait_for_all();

 private:
  std::mutex mutex_;
  std::condition_variable settled_;
  int64_t outstanding_ = 0;
};

// Completion events or asynchronous ones. Its descriptor behaves like the kernel's: readable while
// there is an event, and take() blocks unless the program has set O_NONBLOCK.
class SOFTMRC_API EventQueue {
 public:
  EventQueue();

  int descriptor() const { return tokens_.get(); }
  // `receipts` is null for an event about a port.
  void push(const ibv_async_event& event, Receipts* receipts);
  ibv_async_event take();
  // Removes the events about an object, and waits until those already taken are acknowledged.
  void retire(Receipts& receipts);

 private:
  struct Entry {
    ibv_async_event event;
    Receipts* receipts;
  };

  FileDescriptor tokens_;
  std::mutex mutex_;
  std::deque<Entry> entries_;
};

}  // namespace mrc::verbs
