#pragma once

// From the names of a fabric's parts to the paths that a device must keep off.

#include <string>

#include "device/control/state.hpp"
#include "fabric/model/config.hpp"
#include "fabric/model/element.hpp"

namespace mrc::ctl {

// For the NIC whose address on plane 0 is `device`. A link of a bundle drains the bundle, since a route
// does not choose among its members. Throws BadInput for `all` or a whole NIC, and for what lies between
// leaves unless the fabric forwards by SRv6.
control::Drain plan_drain(const fabric::FabricConfig& fabric, const fabric::Element& element,
                          const IpAddress& device, control::Drain::Author author, std::string reason = "");

}  // namespace mrc::ctl
