#pragma once

// All that a switch knows: a static list of prefixes, and who is on each port.

#include <cstdint>
#include <vector>

#include "base/core/random.hpp"
#include "fabric/model/address_plan.hpp"
#include "fabric/model/topology.hpp"
#include "protocol/wire/bytes.hpp"

namespace mrc::fabric {

// How NICs choose paths. Switches forward SRv6 and plain IPv6 under all three; `structured` makes them
// pick among equal ports by a field of a UDP packet's EV instead of by hash.
enum class Forwarding : uint8_t { srv6, ecmp, structured };

// Bits of a structured EV, which is the low half of the flow label and then the source port.
struct EvBits {
  uint8_t shift = 0;
  uint8_t width = 0;  // 0: hash instead
  bool operator==(const EvBits&) const = default;
};

// The top two bits of the source port are left out, since they are set in every dynamic port.
constexpr EvBits structured_bits(Tier tier, bool upward) {
  if (tier == Tier::leaf) return {22, 10};
  if (tier == Tier::core) return {0, 6};
  return upward ? EvBits{6, 8} : EvBits{16, 6};
}

constexpr uint32_t pick_by_field(PortRange ports, EvBits bits, uint32_t ev) {
  return ports.first + (ev >> bits.shift & ((1U << bits.width) - 1)) % ports.count;
}

inline uint64_t address_hash(const uint8_t* address) {
  return mix(mix(wire::load64(address)) + wire::load64(address + 8));
}

// `ports` is the source port, then the destination port.
constexpr uint64_t flow_hash(uint64_t source_hash, uint64_t destination_hash, uint32_t label,
                             uint32_t ports) {
  return source_hash + 3 * destination_hash + (uint64_t{label} << 32 | ports);
}

constexpr uint32_t pick_by_hash(PortRange ports, uint64_t switch_seed, uint64_t flow) {
  return ports.first + static_cast<uint32_t>((mix(flow ^ switch_seed) >> 32) * ports.count >> 32);
}

// Different in every switch, or the flows that one switch sent one way would stay together in the next.
uint64_t hash_seed(Node node, uint64_t seed);

struct TableEntry {
  enum class Action : uint8_t {
    forward,
    shift,              // uN: take the next uSID or segment, and look again
    shift_and_forward,  // uA
    discard,            // keeps addresses that nobody has from going round in circles
  };

  Prefix prefix;
  Action action = Action::forward;
  PortRange ports;
  EvBits field;
  bool operator==(const TableEntry&) const = default;
};

struct SwitchTable {
  MacAddress mac{};
  std::vector<MacAddress> neighbours;  // one for each port; zeros if it is unwired
  uint64_t hash_seed = 0;
  std::vector<TableEntry> entries;
};

SwitchTable make_switch_table(const Topology& topology, Node node, Forwarding forwarding, uint64_t seed = 0);

}  // namespace mrc::fabric
