#pragma once

// How commands reach a running lab: an abstract Unix socket, which vanishes with its process.
// Such a socket has no permissions, so each end checks who the other is.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/channel.hpp"

namespace mrc::lab {

// How long a command waits for the lab.
constexpr std::chrono::seconds kCallerTimeout{30};

// To this user's lab of that name, if it runs. Throws Error if another user holds its socket.
std::optional<Channel> call_lab(std::string_view lab);

// Claims the name, in the current network namespace. Throws Error if it is taken.
FileDescriptor bind_control_socket(std::string_view lab);

// This user's labs, sorted.
std::vector<std::string> running_labs();

// Throws BadInput unless it is 1 to 32 letters, digits, dots, dashes and underscores.
void check_lab_name(std::string_view lab);

}  // namespace mrc::lab
