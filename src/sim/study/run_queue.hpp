#pragma once

#include <memory>
#include <optional>

#include "sim/study/batch.hpp"

namespace mrc::study {

// Where a process's jobs get their runs and leave their results. The leader gives them in order to whichever
// job is free, on any process. Calls come one at a time.
class RunQueue {
 public:
  // What a process has to say of its own jobs.
  struct Report {
    double work_done = 0;  // in estimated CPU seconds
    bool stopping = false;
    bool idle = false;  // for good
  };

  virtual ~RunQueue() = default;

  // Nothing once all are taken.
  virtual std::optional<size_t> next() = 0;
  virtual void collect(size_t index, results::Results results) = 0;
  // Is called at every interval until the answer is idle, and answers for all processes that it must wait
  // for.
  virtual Report exchange_reports(const Report& own) = 0;
  virtual Duration interval() const = 0;
  virtual size_t collected() const = 0;
};

// `processes` may be null. Only the leader's `collect` is called.
std::unique_ptr<RunQueue> make_run_queue(mpi::Communicator* processes, size_t runs,
                                         const Batch::Collector& collect);

}  // namespace mrc::study
