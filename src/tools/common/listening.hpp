#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "softmrc/rendezvous.hpp"

namespace mrc::tools {

// Listens, says where, and waits for one peer. If the address needs a token and there is none, it
// makes one up and prints it.
Rendezvous wait_for_peer(std::string_view address, RendezvousOptions options,
                         const std::function<void(const std::string&)>& say);

}  // namespace mrc::tools
