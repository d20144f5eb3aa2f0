#pragma once

#include "api/verbs/context.hpp"

namespace mrc::verbs {

// A completion channel.
class SOFTMRC_API Channel {
 public:
  static Channel& of(void* channel) { return decltype(handle_)::owner_of(channel); }
  static Channel* of_or_null(void* channel) { return channel != nullptr ? &of(channel) : nullptr; }

  explicit Channel(Scope& scope);
  void destroy();

  ibv_comp_channel* handle() { return &handle_.visible; }
  // The queue of the next event.
  ibv_cq* take();

 private:
  friend class Notifier;

  Handle<ibv_comp_channel, Channel> handle_{.owner = this};
  Scope& scope_;
  EventQueue events_;
  std::atomic<unsigned> members_{0};
};

// What queues of completions and queues of EV events share: a handle, and events on a channel.
class SOFTMRC_API Notifier {
 public:
  static Notifier& of(void* cq) { return decltype(handle_)::owner_of(cq); }

  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  virtual ~Notifier();

  ibv_cq* handle() { return ibv_cq_ex_to_cq(&handle_.visible); }
  Extensible<ibv_cq_ex>& extended_handle() { return handle_.visible; }
  Scope& scope() const { return scope_; }

  // Asks for one event, when the next entry comes.
  virtual void arm(bool solicited_only) = 0;
  void acknowledge(unsigned events) { receipts_.acknowledge(events); }
  // Waits until the events that the program has taken are acknowledged.
  void destroy();

 protected:
  Notifier(Scope& scope, int entries, void* user_context, Channel* channel, int vector);
  // After this, no entry comes. It may refuse.
  virtual void close() = 0;
  void notify();

 private:
  Handle<Extensible<ibv_cq_ex>, Notifier> handle_{.owner = this};
  Scope& scope_;
  Channel* channel_;
  Receipts receipts_;
};

}  // namespace mrc::verbs
