#pragma once

// Who sends to whom. Each pattern reads its own keys of a [[traffic]] table, and gives at least one flow.

#include <string>
#include <vector>

#include "base/core/random.hpp"
#include "base/text/setting.hpp"
#include "fabric/model/topology.hpp"
#include "sim/scenario/flows.hpp"

namespace mrc::scenario {

std::vector<Flow> read_pair(const Setting& table, const fabric::Topology& topology);
std::vector<Flow> read_permutation(const Setting& table, const fabric::Topology& topology, Random random);
std::vector<Flow> read_incast(const Setting& table, const fabric::Topology& topology);

}  // namespace mrc::scenario
