#include "api/verbs/event_queue.hpp"

#include <sys/eventfd.h>
#include <sys/uio.h>

#include "api/verbs/refusal.hpp"

namespace mrc::verbs {
namespace {

// Many programs never read their asynchronous events, and a port may flap for ever.
constexpr size_t kMaxPortEvents = 4096;

}  // namespace

void Receipts::issue() {
  const std::lock_guard lock(mutex_);
  ++outstanding_;
}

void Receipts::acknowledge(unsigned count) {
  const std::lock_guard lock(mutex_);
  outstanding_ -= count;
  settled_.notify_all();
}

void Receipts::wait_for_all() {
  std::unique_lock lock(mutex_);
  settled_.wait(lock, [this] { return outstanding_ <= 0; });
}

EventQueue::EventQueue() : tokens_(eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE)) {
  if (!tokens_) throw Refusal(errno, "no descriptor is left for an event queue");
}

void EventQueue::push(const ibv_async_event& event, Receipts* receipts) {
  const std::lock_guard lock(mutex_);
  if (receipts == nullptr && entries_.size() >= kMaxPortEvents) return;
  entries_.push_back({event, receipts});
  eventfd_write(tokens_.get(), 1);
}

ibv_async_event EventQueue::take() {
  for (eventfd_t token = 0;;) {
    if (eventfd_read(tokens_.get(), &token) != 0) throw Refusal(errno);
    const std::lock_guard lock(mutex_);
    if (entries_.empty()) continue;  // it was retired meanwhile
    const Entry entry = entries_.front();
    entries_.pop_front();
    if (entry.receipts != nullptr) entry.receipts->issue();
    return entry.event;
  }
}

void EventQueue::retire(Receipts& receipts) {
  {
    const std::lock_guard lock(mutex_);
    eventfd_t token = 0;
    const iovec into{&token, sizeof token};
    size_t removed = std::erase_if(entries_, [&](const Entry& entry) { return entry.receipts == &receipts; });
    while (removed-- > 0) preadv2(tokens_.get(), &into, 1, -1, RWF_NOWAIT);
  }
  receipts.wait_for_all();
}

}  // namespace mrc::verbs
