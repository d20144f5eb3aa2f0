#include "api/verbs/process.hpp"

#include <pthread.h>

#include "api/verbs/refusal.hpp"
#include "base/os/forks.hpp"

namespace mrc::verbs {
namespace {

thread_local unsigned uninterrupted_depth = 0;

}  // namespace

Origin::Origin() : forks_(fork_depth()) {}

bool Origin::is_this_process() const { return forks_ == fork_depth(); }

void Origin::require_this_process() const {
  if (!is_this_process())
    throw Refusal(EACCES, "this belongs to the parent process; after a fork, open the device again");
}

bool Uninterrupted::is_in_this_thread() { return uninterrupted_depth != 0; }

Uninterrupted::Uninterrupted() {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  ++uninterrupted_depth;
}

Uninterrupted::~Uninterrupted() {
  --uninterrupted_depth;
  pthread_setcancelstate(cancel_state_, nullptr);
}

}  // namespace mrc::verbs
