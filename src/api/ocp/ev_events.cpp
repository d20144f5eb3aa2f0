// The functions of mrc_ctl.h for EV events.

#include <poll.h>
#include <sys/eventfd.h>

#include <cstring>

#include "api/ocp/controller.hpp"
#include "base/os/thread.hpp"
#include "device/control/event_stream.hpp"

namespace mrc::verbs {
namespace {

// A thread of its own moves the events of all the device's processes into it, so that it can notify.
class EvEventQueue final : public Notifier {
 public:
  EvEventQueue(mrc_context& context, int entries, void* user_context, Channel* channel, int vector)
      : Notifier(context.scope, entries, user_context, channel, vector),
        stream_(device_of(&context).store, control::EventStream::Selection::by_event_mask),
        stop_(eventfd(0, EFD_CLOEXEC)),
        event_size_(context.version == MRC_API_VER(1, 0, 0) ? offsetof(mrc_ctl_ev_event, state)
                                                            : sizeof(mrc_ctl_ev_event)) {
    if (!stop_) throw Refusal(errno, "no descriptor is left for an event queue");
    thread_ = start_without_signals([this] { zero_or_error_number("an EV event queue", [this] { run(); }); });
  }

  void arm(bool /*solicited_only*/) override {
    const std::lock_guard lock(mutex_);
    armed_ = true;
  }

  int poll(std::span<mrc_ctl_ev_event> out) {
    const std::lock_guard lock(mutex_);
    size_t count = 0;
    for (; count < out.size() && !events_.empty(); events_.pop_front())
      std::memcpy(reinterpret_cast<char*>(out.data()) + count++ * event_size_, &events_.front(), event_size_);
    return static_cast<int>(count);
  }

 private:
  void close() override {
    origin_.require_this_process();
    eventfd_write(stop_.get(), 1);
    thread_.join();
  }

  void run() {
    std::array<pollfd, 2> watched{{{stop_.get(), POLLIN}, {stream_.descriptor(), POLLIN}}};
    while (watched[0].revents == 0) {
      while (const std::optional<control::PathEvent> event = stream_.next()) add(*event);
      ::poll(watched.data(), watched.size(), -1);
    }
  }

  void add(const control::PathEvent& event) {
    const std::lock_guard lock(mutex_);
    dropped_ += event.dropped;
    if (events_.size() >= static_cast<size_t>(handle()->cqe)) {
      ++dropped_;
      return;
    }
    events_.push_back({event.profile, to_c(event.ev), std::exchange(dropped_, 0),
                       event.good ? MRC_CTL_EV_GOOD : MRC_CTL_EV_ASSUMED_BAD});
    if (std::exchange(armed_, false)) notify();
  }

  Origin origin_;
  control::EventStream stream_;
  FileDescriptor stop_;
  size_t event_size_;
  std::mutex mutex_;
  std::deque<mrc_ctl_ev_event> events_;
  uint32_t dropped_ = 0;
  bool armed_ = false;
  std::thread thread_;
};

}  // namespace
}  // namespace mrc::verbs

using namespace mrc::verbs;

mrc_cq* mrc_ctl_create_ev_event_cq(mrc_context* context, int entries, void* cq_context,
                                   mrc_comp_channel* channel, int comp_vector) {
  return pointer_or_null(__func__, [&] {
    return opaque(
        (new EvEventQueue(given(context), entries, cq_context, Channel::of_or_null(channel), comp_vector))
            ->handle());
  });
}

int mrc_ctl_poll_ev_event(mrc_cq* cq, int most, mrc_ctl_ev_event* events) {
  int count = 0;
  const int code = zero_or_error_number(__func__, [&] {
    auto* queue = dynamic_cast<EvEventQueue*>(&Notifier::of(cq));
    require(queue != nullptr, "this queue holds completions, not EV events");
    count = queue->poll(list_of(events, most));
  });
  return code == 0 ? count : -code;
}
