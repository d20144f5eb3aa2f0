#pragma once

#include <memory>

#include "sim/core/network.hpp"

namespace mrc::sim::test {

// The oracle for the fast scheduler: the same hosts and ports, run one event at a time from one queue.
std::unique_ptr<Network> make_event_queue(World& world);

}  // namespace mrc::sim::test
