#pragma once

#include <string>

#include "tools/map/site.hpp"

namespace mrc::lab {

// Every NIC of a running lab, for the mapper. It joins the lab's user namespace, so the process must have one
// thread. Throws BadInput or Error.
map::Site site_of(const std::string& name);

}  // namespace mrc::lab
