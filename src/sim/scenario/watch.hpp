#pragma once

// The [watch] table: ports and flows whose state is sampled over time.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/text/setting.hpp"
#include "fabric/model/topology.hpp"

namespace mrc::scenario {

struct Scenario;

constexpr uint32_t kMostWatched = 256;  // ports, and flows
constexpr int64_t kMostWatchedRows = 500'000;

// One entry of `flows`. A job's flows are known only once its workload is made, so the simulator finds them.
struct FlowChoice {
  struct Between {
    uint32_t from = 0;
    uint32_t to = 0;
  };

  std::variant<uint32_t, Between, std::string> which;  // a flow's number, its ends, or its traffic's name
  Setting place;                                       // for messages
};

struct Watch {
  std::vector<fabric::PortId> ports;  // each once, in the order written
  std::vector<FlowChoice> flows;
  std::optional<Duration> interval;
  std::optional<Setting> interval_place;

  bool empty() const { return ports.empty() && flows.empty(); }
};

// Follows the reading of the traffic. Throws BadInput.
Watch read_watch(const Setting& top, const Scenario& scenario);

// As `ports` spells it.
std::string port_name(fabric::Node from, fabric::Node to);

}  // namespace mrc::scenario
