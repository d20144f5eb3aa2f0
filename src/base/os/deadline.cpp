#include "base/os/deadline.hpp"

#include <algorithm>
#include <climits>

#include "base/os/file_descriptor.hpp"

namespace mrc {

using std::chrono::milliseconds;

Deadline deadline_after(milliseconds timeout) {
  const Deadline now = Deadline::clock::now();
  return timeout < std::chrono::floor<milliseconds>(kNoDeadline - now) ? now + timeout : kNoDeadline;
}

bool poll_until(std::span<pollfd> descriptors, Deadline deadline) {
  for (;;) {
    const int64_t left = std::chrono::ceil<milliseconds>(deadline - Deadline::clock::now()).count();
    const int ready =
        poll(descriptors.data(), descriptors.size(), static_cast<int>(std::clamp<int64_t>(left, 0, INT_MAX)));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) throw system_failure("waiting on a socket");
    if (Deadline::clock::now() >= deadline) return false;
  }
}

}  // namespace mrc
