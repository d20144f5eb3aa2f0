#pragma once

#include <string_view>

#include "protocol/engine/paths/balancer.hpp"

namespace mrc::engine {

// Sprays over the EVs in turn, whatever comes back.
class Oblivious : public Balancer {
 public:
  static constexpr std::string_view kName = "oblivious";
  using Balancer::Balancer;

  Slot choose(Time /*now*/, PortMask ready, Slot avoid) { return paths().choose(ready, avoid); }
};

}  // namespace mrc::engine
