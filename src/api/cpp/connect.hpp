#pragma once

#include "api/cpp/driver.hpp"
#include "softmrc/rendezvous.hpp"

namespace mrc::api {

// Makes one connection, in step with a peer that does the same. Returns its id. A failure is told
// to the peer and thrown.
uint32_t make_connection(Driver& driver, Rendezvous& rendezvous, const ConnectionOptions& options);

}  // namespace mrc::api
