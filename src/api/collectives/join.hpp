#pragma once

#include "api/collectives/hub.hpp"

namespace mrc::group {

struct Joined {
  std::shared_ptr<Hub> hub;
  Roster roster;
};

// Meets the other ranks and connects to each. Without a hub to share it makes one.
Joined join(const GroupOptions& options, std::shared_ptr<Hub> hub);

}  // namespace mrc::group
