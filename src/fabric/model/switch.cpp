#include "fabric/model/switch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <set>

#include "fabric/model/frame_class.hpp"
#include "protocol/wire/bytes.hpp"
#include "protocol/wire/ip_header.hpp"
#include "protocol/wire/switching.hpp"
#include "softmrc/error.hpp"

namespace mrc::fabric {
namespace {

using Action = TableEntry::Action;
using wire::kIpv6Size;
using wire::load16;
using wire::load32;
using wire::load64;

constexpr uint32_t kEthernetSize = 14;
constexpr uint32_t kVlanTagSize = 4;
constexpr uint16_t kVlanType = 0x8100;
constexpr uint16_t kIpv6Type = 0x86dd;

constexpr uint32_t kNextHeader = 6;
constexpr uint32_t kHopLimit = 7;
constexpr uint32_t kSource = 8;
constexpr uint32_t kDestination = 24;
using Version = wire::Bits<31, 28>;
using Dscp = wire::Bits<27, 22>;
using FlowLabel = wire::Bits<19, 0>;

constexpr uint8_t kTcp = 6;
constexpr auto kUdp = static_cast<uint8_t>(wire::IpProtocol::udp);
constexpr auto kIpv6 = static_cast<uint8_t>(wire::IpProtocol::ipv6);
constexpr auto kRouting = static_cast<uint8_t>(wire::IpProtocol::routing);

// Where the IPv6 packet starts, or 0 if the frame does not claim to hold one.
size_t ipv6_offset(std::span<const uint8_t> frame) {
  if (frame.size() < kEthernetSize + kVlanTagSize) return 0;
  const size_t offset = kEthernetSize + (load16(&frame[kEthernetSize - 2]) == kVlanType ? kVlanTagSize : 0);
  return load16(&frame[offset - 2]) == kIpv6Type ? offset : 0;
}

bool is_link_local(const uint8_t* address) {
  return address[0] == 0xff || load16(address) >> 6 == 0xfe80 >> 6;
}

// Of the innermost packet, which no hop, trim or mark changes, so an EV keeps to one path.
uint64_t flow_of(std::span<const uint8_t> packet) {
  const uint8_t* ip = packet.data();
  uint8_t protocol = ip[kNextHeader];
  size_t at = kIpv6Size;
  if (protocol == kRouting && at + 2 <= packet.size()) {
    protocol = packet[at];
    at += (packet[at + 1] + 1) * 8;
  }
  if (protocol == kIpv6 && at + kIpv6Size <= packet.size()) {
    ip = &packet[at];
    protocol = ip[kNextHeader];
    at += kIpv6Size;
  }
  const bool has_ports = (protocol == kUdp || protocol == kTcp) && at + 4 <= packet.size();
  return flow_hash(address_hash(ip + kSource), address_hash(ip + kDestination), FlowLabel::get(load32(ip)),
                   has_ports ? load32(&packet[at]) : 0);
}

constexpr uint64_t top_bits(int count) { return count <= 0 ? 0 : ~uint64_t{0} << (64 - std::min(count, 64)); }

void check_entry(const TableEntry& entry, size_t ports) {
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds) throw BadInput(fmt::format("the switch entry for {} {}", to_string(entry.prefix), otherwise));
  };
  require(entry.prefix.length <= 128, "is longer than an address");
  require(entry.field.width <= 16 && entry.field.shift < 32 && entry.field.shift + entry.field.width <= 32,
          "has a field outside the EV or over 16 bits");
  if (entry.action == Action::shift || entry.action == Action::discard) return;
  require(entry.ports.count > 0 && uint64_t{entry.ports.first} + entry.ports.count <= ports,
          "needs a port that the switch does not have");
}

}  // namespace

std::string_view to_string(SwitchDrop drop) {
  constexpr std::array<std::string_view, kSwitchDrops> kNames{
      "none", "not_ipv6", "malformed", "link_local", "hop_limit", "no_route", "path_ended"};
  return kNames[static_cast<size_t>(drop)];
}

bool is_control_frame(std::span<const uint8_t> frame, const wire::DscpMap& dscps) {
  const size_t offset = ipv6_offset(frame);
  if (offset == 0 || frame.size() < offset + kIpv6Size) return false;
  const auto dscp = Dscp::get<uint8_t>(load32(&frame[offset]));
  return dscp == dscps.control || dscps.trim(dscp) != wire::Trim::none;
}

Switch::Switch(SwitchTable table) : table_(std::move(table)) {
  std::set<uint8_t, std::greater<>> lengths;
  for (const TableEntry& entry : table_.entries) {
    check_entry(entry, table_.neighbours.size());
    lengths.insert(entry.prefix.length);
  }
  for (const uint8_t length : lengths) index_prefixes(length);
}

void Switch::index_prefixes(uint8_t length) {
  const auto has_length = [&](const TableEntry& entry) { return entry.prefix.length == length; };
  const size_t count = std::count_if(table_.entries.begin(), table_.entries.end(), has_length);
  Level level{{top_bits(length), top_bits(length - 64)}, std::vector<Slot>(std::bit_ceil(3 * count))};
  for (uint32_t index = 0; index < table_.entries.size(); ++index) {
    if (!has_length(table_.entries[index])) continue;
    const Prefix& prefix = table_.entries[index].prefix;
    const Key key = level.key_of(prefix.address.data());
    Slot& slot = level.slots[level.position(key)];
    if (slot.entry != kEmpty)
      throw BadInput(fmt::format("the switch has two entries for {}", to_string(prefix)));
    slot = {key, index};
  }
  levels_.push_back(std::move(level));
}

inline Switch::Key Switch::Level::key_of(const uint8_t* address) const {
  return {load64(address) & mask.high, load64(address + 8) & mask.low};
}

inline size_t Switch::Level::position(Key key) const {
  const size_t last = slots.size() - 1;
  size_t at = mix(key.high + std::rotl(key.low, 29)) & last;
  while (slots[at].entry != kEmpty && slots[at].key != key) at = (at + 1) & last;
  return at;
}

const TableEntry* Switch::look_up(const uint8_t* address) const {
  for (const Level& level : levels_) {
    const uint32_t entry = level.slots[level.position(level.key_of(address))].entry;
    if (entry != kEmpty) return &table_.entries[entry];
  }
  return nullptr;
}

uint32_t Switch::pick_port(const TableEntry& entry, std::span<const uint8_t> packet) const {
  if (entry.ports.count == 1) return entry.ports.first;
  if (entry.field.width > 0 && packet[kNextHeader] == kUdp && packet.size() >= kIpv6Size + 2)
    return pick_by_field(entry.ports, entry.field, load32(packet.data()) << 16 | load16(&packet[kIpv6Size]));
  return pick_by_hash(entry.ports, table_.hash_seed, flow_of(packet));
}

Verdict Switch::decide(std::span<uint8_t> frame) const {
  const size_t offset = ipv6_offset(frame);
  if (offset == 0) return {.drop = SwitchDrop::not_ipv6};
  const std::span<uint8_t> packet = frame.subspan(offset);
  // The stated length is not checked: some switches leave it stale when they trim.
  if (packet.size() < kIpv6Size || Version::get(load32(packet.data())) != 6)
    return {.drop = SwitchDrop::malformed};
  const auto destination = packet.subspan<kDestination, 16>();
  if (is_link_local(destination.data())) return {.drop = SwitchDrop::link_local};
  if (packet[kHopLimit] <= 1) return {.drop = SwitchDrop::hop_limit};

  // Every turn uses up a uSID.
  const TableEntry* entry = nullptr;
  do {
    entry = look_up(destination.data());
    if (entry == nullptr || entry->action == Action::discard) return {.drop = SwitchDrop::no_route};
    if (entry->action == Action::forward || wire::shift_usids(kUsidFormat, destination)) continue;
    const wire::UsidStep step = wire::advance_destination(frame, kUsidFormat);
    if (step == wire::UsidStep::path_ended) return {.drop = SwitchDrop::path_ended};
    if (step == wire::UsidStep::malformed) return {.drop = SwitchDrop::malformed};
  } while (entry->action == Action::shift);

  const uint32_t port = pick_port(*entry, packet);
  --packet[kHopLimit];
  const MacAddress& neighbour = table_.neighbours[port];
  std::copy(table_.mac.begin(), table_.mac.end(),
            std::copy(neighbour.begin(), neighbour.end(), frame.data()));
  return {port};
}

Verdict Switch::forward(std::span<uint8_t> frame) {
  const Verdict verdict = decide(frame);
  ++verdicts_[static_cast<size_t>(verdict.drop)];
  return verdict;
}

}  // namespace mrc::fabric
