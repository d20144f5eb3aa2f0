#pragma once

#include <string>
#include <vector>

#include "device/control/state.hpp"
#include "device/links/common/link.hpp"

namespace mrc::device {

// Adds to `denied` the EVs of a profile that cross a drained part on their way to the peer. A drain that
// would take the last path on `open_planes` is passed over, the mapper's sooner than an operator's, and
// its name is returned.
std::vector<std::string> deny_drained(const std::vector<control::Drain>& drains, const Link& link,
                                      const Peer& peer, engine::PortMask open_planes,
                                      engine::DeniedEvs& denied);

unsigned count_allowed(const engine::DeniedEvs& denied, engine::PortMask planes);

}  // namespace mrc::device
