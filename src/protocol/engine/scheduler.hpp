#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "protocol/engine/qp_table.hpp"

namespace mrc::engine {

// Whose turn it is: QPs that can send go round in a queue, a burst each, and the rest wait on a heap
// of deadlines. Neither is kept exact. A QP that has lost its reason to be in one is found out when
// its turn or its time comes.
class Scheduler {
 public:
  // It keeps `ready_count` equal to the length of its queue.
  explicit Scheduler(uint32_t& ready_count) : ready_count_(ready_count) {}

  bool has_ready() const { return first_ != nullptr; }
  Qp* first_ready() const { return first_; }

  void make_ready(Qp& qp) {
    qp.is_ready = true;
    ++ready_count_;
    qp.next_ready = nullptr;
    (first_ != nullptr ? last_->next_ready : first_) = &qp;
    last_ = &qp;
  }

  // `before` is the QP ahead of it in the queue, if any.
  void take_out(Qp& qp, Qp* before) {
    (before != nullptr ? before->next_ready : first_) = qp.next_ready;
    if (last_ == &qp) last_ = before;
    qp.is_ready = false;
    --ready_count_;
  }

  void forget(Qp& qp) {
    if (!qp.is_ready) return;
    Qp* before = nullptr;
    for (Qp* other = first_; other != &qp; other = other->next_ready) before = other;
    take_out(qp, before);
  }

  Time deadline() const { return timers_.empty() ? kNever : timers_.front().first; }

  void prefetch() const { mrc::prefetch(timers_.data()); }

  void wake_by(Qp& qp, Time time) {
    if (time >= qp.armed) return;
    qp.armed = time;
    timers_.emplace_back(time, qp.config().qpn);
    std::push_heap(timers_.begin(), timers_.end(), std::greater{});
  }

  // It also clears away superseded deadlines that come next, or each would wake the driver for nothing.
  Qp* next_due(Time now, const QpTable& qps) {
    while (!timers_.empty()) {
      const auto [time, qpn] = timers_.front();
      Qp* qp = qps.find(qpn);
      const bool stands = qp != nullptr && qp->armed == time;
      if (stands && time > now) break;
      std::pop_heap(timers_.begin(), timers_.end(), std::greater{});
      timers_.pop_back();
      if (!stands) continue;
      qp->armed = kNever;
      return qp;
    }
    return nullptr;
  }

 private:
  Qp* first_ = nullptr;
  Qp* last_ = nullptr;
  uint32_t& ready_count_;
  std::vector<std::pair<Time, uint32_t>> timers_;
};

}  // namespace mrc::engine
