#pragma once

#include <string_view>

#include "softmrc/rendezvous.hpp"
#include "tools/cli/output.hpp"

namespace mrc::cli {

// Listens, says where, and waits for one peer. If the address needs a token and there is none, it
// makes one up and prints it.
Rendezvous wait_for_peer(std::string_view address, RendezvousOptions options, const Output& output);

}  // namespace mrc::cli
