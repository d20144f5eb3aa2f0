#pragma once

// Unix sockets by name. A name that starts with @ is abstract: it leaves no file behind, but has no
// permissions either, so each end must ask who the other is.

#include <sys/socket.h>

#include <chrono>
#include <string_view>

#include "base/os/file_descriptor.hpp"

namespace mrc {

inline bool is_abstract(std::string_view name) { return name.starts_with('@'); }

// Throws Error.
FileDescriptor open_unix_socket(int type_and_flags);

// These return 0 or the error's number, and throw BadInput for a name that does not fit.
int bind_unix(int socket, std::string_view name);
int connect_unix(int socket, std::string_view name);

// Nothing if nobody can be taken now. Short of descriptors it pauses, since the listener stays readable.
FileDescriptor accept_unix(const FileDescriptor& listener, int flags = 0);

// Limits each blocking call, connecting included.
void set_socket_timeout(const FileDescriptor& socket, std::chrono::seconds timeout);

// As of the time of connecting. A peer that is unknown has no user's id.
ucred peer_of(int socket);
inline bool peer_is_this_user(int socket) { return peer_of(socket).uid == geteuid(); }

}  // namespace mrc
