#pragma once

// The NICs that a key names: 7, "nic7", "0-63", "0-3,8", "all", or a list of these.

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/core/random.hpp"
#include "base/text/setting.hpp"
#include "fabric/model/topology.hpp"

namespace mrc::scenario {

// In the order written, and never empty. The key must be there. These throw BadInput.
std::vector<uint32_t> read_nics(const Setting& table, std::string_view key, const fabric::Topology& topology);
// The same, with no NIC twice. A missing key stands for all of them.
std::vector<uint32_t> read_nic_set(const Setting& table, std::string_view key,
                                   const fabric::Topology& topology);

void shuffle(std::vector<uint32_t>& nics, Random& random);

}  // namespace mrc::scenario
