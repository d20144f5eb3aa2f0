#pragma once

#include <string>
#include <vector>

#include "control/state.hpp"
#include "host/link.hpp"

namespace mrc::host {

// Adds to `denied` the EVs of a profile that cross a drained part on their way to the peer. A drain that
// would take the last path on `open_planes` is passed over, the mapper's sooner than an operator's, and
// its name is returned.
std::vector<std::string> deny_drained(const std::vector<control::Drain>& drains, const Link& link,
                                      const Peer& peer, transport::PortMask open_planes,
                                      transport::DeniedEvs& denied);

unsigned count_allowed(const transport::DeniedEvs& denied, transport::PortMask planes);

}  // namespace mrc::host
