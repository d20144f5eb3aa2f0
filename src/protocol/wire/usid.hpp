#pragma once

// Compressed SRv6 addresses (RFC 9800). A container is a locator block, one uSID a hop, then zeros.

#include <cstdint>
#include <span>

#include "base/core/address.hpp"

namespace mrc::wire {

// Named after the bits in the block and in a uSID.
enum class UsidFormat : uint8_t { f3216, f1616 };

// 0 ends a container and names no hop.
using Usid = uint16_t;

constexpr uint32_t block_size(UsidFormat format) { return format == UsidFormat::f3216 ? 4 : 2; }
constexpr uint32_t usid_capacity(UsidFormat format) { return (16 - block_size(format)) / 2; }

// Throws BadInput for a block that is too wide, too many uSIDs, or one that is 0.
Ipv6Bytes make_container(UsidFormat format, uint32_t block, std::span<const Usid> usids);

uint32_t locator_block(UsidFormat format, const Ipv6Bytes& container);

// Index 0 is the next hop. Past the last uSID the result is 0.
Usid usid_at(UsidFormat format, const Ipv6Bytes& container, uint32_t index);

// Drops the first uSID and moves the others up. If it is the only one, changes nothing and returns false.
bool shift_usids(UsidFormat format, std::span<uint8_t, 16> container);

}  // namespace mrc::wire
