#pragma once

// What can happen to a program around our calls: a fork, a cancelled thread, an exit from a signal handler.

#include "softmrc/error.hpp"

namespace mrc::verbs {

// The process that made an object. A forked child has the object too, and shares its descriptors with the
// parent, but has none of its threads.
class SOFTMRC_API Origin {
 public:
  Origin();

  bool is_this_process() const;
  // Throws Refusal in a child.
  void require_this_process() const;

 private:
  unsigned forks_;
};

// While one exists, its thread may hold the datapath, and so cannot be cancelled. Programs expect that,
// because with hardware a post or a poll makes no system call.
class SOFTMRC_API Uninterrupted {
 public:
  static bool is_in_this_thread();

  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();

 private:
  int cancel_state_ = 0;
};

}  // namespace mrc::verbs
