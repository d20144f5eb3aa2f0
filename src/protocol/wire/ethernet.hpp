#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "base/core/address.hpp"
#include "base/core/mac_address.hpp"
#include "protocol/wire/packet_codec.hpp"

namespace mrc::wire {

struct EthernetHeader {
  MacAddress destination{};
  MacAddress source{};
  std::optional<uint16_t> vlan_tag;  // 802.1Q: priority, drop eligibility and VLAN id

  uint32_t size() const { return vlan_tag ? 18 : 14; }
  bool operator==(const EthernetHeader&) const = default;
};

// Writes header.size() bytes and returns their end.
uint8_t* encode_ethernet_header(const EthernetHeader& header, IpVersion next, uint8_t* out);

// A frame that does not carry IP is not_mrc.
DecodeStatus decode_ethernet_header(std::span<const uint8_t> bytes, EthernetHeader& header, IpVersion& next);

}  // namespace mrc::wire
