#pragma once

#include <sys/types.h>

#include "base/os/socket_address.hpp"

namespace mrc {

// The user whose TCP socket, in this network namespace, leads from one address to the other. Throws Error if
// there is none, or the kernel will not say.
uid_t socket_owner(const SocketAddress& from, const SocketAddress& to);

}  // namespace mrc
