#pragma once

#include <variant>

#include "protocol/engine/paths/mixed.hpp"
#include "protocol/engine/paths/oblivious.hpp"
#include "protocol/engine/paths/reps.hpp"
#include "protocol/engine/paths/steering.hpp"

namespace mrc::engine {

// Every load balancer, with the default first.
using AnyBalancer = std::variant<Steering, Oblivious, Reps, Mixed>;

}  // namespace mrc::engine
