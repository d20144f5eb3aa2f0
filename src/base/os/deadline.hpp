#pragma once

#include <poll.h>

#include <chrono>
#include <span>

namespace mrc {

using Deadline = std::chrono::steady_clock::time_point;

constexpr Deadline kNoWait{};
constexpr Deadline kNoDeadline = Deadline::max();

// Saturates, so that milliseconds::max() means never.
Deadline deadline_after(std::chrono::milliseconds timeout);

// False if the deadline came first.
bool poll_until(std::span<pollfd> descriptors, Deadline deadline);

}  // namespace mrc
