#include "api/verbs/notifier.hpp"

#include <fmt/core.h>

#include "api/verbs/limits.hpp"

namespace mrc::verbs {

Channel::Channel(Scope& scope) : scope_(scope) {
  handle_.visible = {.context = scope.device(), .fd = events_.descriptor()};
  ++scope.members;
}

void Channel::destroy() {
  if (members_ != 0) throw Refusal(EBUSY, "a completion queue still uses the channel");
  --scope_.members;
  delete this;
}

ibv_cq* Channel::take() {
  scope_.adapter()
      .require_this_process();  // a child shares the descriptor, and would take its parent's event
  return events_.take().element.cq;
}

Notifier::Notifier(Scope& scope, int entries, void* user_context, Channel* channel, int vector)
    : scope_(scope), channel_(channel) {
  if (entries < 1 || entries > kMaxCqEntries)
    throw Refusal(EINVAL, fmt::format("a queue holds 1 to {} entries, not {}", kMaxCqEntries, entries));
  require(vector == 0, "the only completion vector is 0");
  require(channel == nullptr || channel->scope_.device() == scope.device(),
          "the channel is of another context");
  ibv_cq_ex& extended = handle_.visible;
  extended = {.context = scope.device(),
              .channel = channel != nullptr ? channel->handle() : nullptr,
              .cq_context = user_context,
              .cqe = entries};
  ++scope.members;
  if (channel != nullptr) ++channel->members_;
}

Notifier::~Notifier() {
  --scope_.members;
  if (channel_ != nullptr) --channel_->members_;
}

void Notifier::destroy() {
  close();
  if (channel_ != nullptr) channel_->events_.retire(receipts_);
  delete this;
}

void Notifier::notify() {
  if (channel_ != nullptr) channel_->events_.push({{.cq = handle()}}, &receipts_);
}

}  // namespace mrc::verbs
