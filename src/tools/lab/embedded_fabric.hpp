#pragma once

#include <cstdint>
#include <memory>

#include "device/links/frames/attachment.hpp"
#include "tools/lab/live_fabric.hpp"

namespace mrc::lab {

// Joins a NIC of a fabric in this process to shared memory, for DeviceOptions::attachment. Whoever had
// the NIC before loses carrier, as this attachment does when the fabric ends. Throws Error or BadInput.
std::shared_ptr<Attachment> embed_nic(LiveFabric& fabric, uint32_t nic);

}  // namespace mrc::lab
