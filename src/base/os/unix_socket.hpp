#pragma once

// Unix sockets by name. A name that starts with @ is abstract: it leaves no file behind, but has no
// permissions either, so each end must ask who the other is.

#include <sys/socket.h>

#include <chrono>
#include <string_view>

#include "base/os/channel.hpp"

namespace mrc {

inline bool is_abstract(std::string_view name) { return name.starts_with('@'); }

// Throws Error.
FileDescriptor open_unix_socket(int type_and_flags);

// These return 0 or the error's number, and throw BadInput for a name that does not fit.
int bind_unix(int socket, std::string_view name);
int connect_unix(int socket, std::string_view name);

// Nothing if nobody listens there. Any other failure is thrown as "WHAT: cause".
std::optional<Channel> call_unix(int type, std::string_view name, std::chrono::seconds timeout,
                                 const std::string& what);

// As of the time of connecting. A peer that is unknown has no user's id.
ucred peer_of(int socket);
inline bool peer_is_this_user(int socket) { return peer_of(socket).uid == geteuid(); }

}  // namespace mrc
