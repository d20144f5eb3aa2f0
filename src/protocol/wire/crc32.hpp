#pragma once

#include <cstdint>
#include <span>

namespace mrc::wire {

constexpr uint32_t kCrc32Polynomial = 0xedb88320;  // bit-reversed

// Continues the CRC-32 of Ethernet and gzip, which is 0 for no bytes.
uint32_t extend_crc32(uint32_t crc, std::span<const uint8_t> bytes);

}  // namespace mrc::wire
