#include "protocol/wire/ethernet.hpp"

#include <algorithm>

#include "protocol/wire/bytes.hpp"

namespace mrc::wire {
namespace {

constexpr uint16_t kIpv4Type = 0x0800;
constexpr uint16_t kIpv6Type = 0x86dd;
constexpr uint16_t kVlanType = 0x8100;

}  // namespace

uint8_t* encode_ethernet_header(const EthernetHeader& header, IpVersion next, uint8_t* out) {
  out = std::copy(header.destination.begin(), header.destination.end(), out);
  out = std::copy(header.source.begin(), header.source.end(), out);
  if (header.vlan_tag) {
    store16(out, kVlanType);
    store16(out + 2, *header.vlan_tag);
    out += 4;
  }
  store16(out, next == IpVersion::v4 ? kIpv4Type : kIpv6Type);
  return out + 2;
}

DecodeStatus decode_ethernet_header(std::span<const uint8_t> bytes, EthernetHeader& header, IpVersion& next) {
  header.vlan_tag.reset();
  if (bytes.size() < header.size()) return DecodeStatus::truncated;
  std::copy_n(bytes.data(), 6, header.destination.data());
  std::copy_n(bytes.data() + 6, 6, header.source.data());
  uint16_t type = load16(&bytes[12]);
  if (type == kVlanType) {
    if (bytes.size() < header.size() + 4) return DecodeStatus::truncated;
    header.vlan_tag = load16(&bytes[14]);
    type = load16(&bytes[16]);
  }
  next = type == kIpv4Type ? IpVersion::v4 : IpVersion::v6;
  return type == kIpv4Type || type == kIpv6Type ? DecodeStatus::ok : DecodeStatus::not_mrc;
}

}  // namespace mrc::wire
