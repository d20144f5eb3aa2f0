#pragma once

// How a process gets the cables of a NIC from a fabric in another. It connects to the fabric's Unix
// socket and names the NIC, and gets descriptors or a refusal. The NIC is its own until either end
// closes the connection.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/os/channel.hpp"
#include "device/links/frames/memory_port.hpp"

namespace mrc::device {

// An abstract socket (@NAME) has no permissions, so both ends ask whether the other is the same user.
bool may_trust(const std::string& socket_path, int connection);

// The NIC's ports, one for each plane. They lose carrier if the fabric ends. Throws Error or BadInput.
std::vector<std::unique_ptr<FramePort>> borrow_nic(const std::string& socket_path, const std::string& nic);

// The fabric's side. Nothing here blocks. Only the owner may connect. Throws Error or BadInput.
FileDescriptor listen_for_borrowers(const std::string& socket_path);
// The NIC that a readable connection asks for. Throws Error if it sent anything else.
std::string read_nic_request(Channel& connection);
// Returns false if the borrower has gone.
bool lend_cables(Channel& connection, std::span<const MemoryCable> cables);
void refuse_borrower(Channel& connection, const std::string& reason);

}  // namespace mrc::device
