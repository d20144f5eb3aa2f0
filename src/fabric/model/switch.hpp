#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "fabric/model/switch_table.hpp"

namespace mrc::fabric {

enum class SwitchDrop : uint8_t {
  none,
  not_ipv6,
  malformed,
  link_local,  // multicast too: a host's neighbour and router discovery, which no router passes on
  hop_limit,
  no_route,
  path_ended,  // the last uSID was this switch's own
};
constexpr size_t kSwitchDrops = 7;
std::string_view to_string(SwitchDrop drop);

struct Verdict {
  uint32_t port = 0;
  SwitchDrop drop = SwitchDrop::none;
  bool forwarded() const { return drop == SwitchDrop::none; }
};

// The forwarding decision. Queues are the ports' business.
class Switch {
 public:
  // Throws BadInput for a repeated prefix or a port that the switch does not have.
  explicit Switch(SwitchTable table);

  // Takes any bytes. Rewrites the frame in place for its next hop: the outer destination, Segments Left,
  // the hop limit and both MAC addresses. Its size never changes. Does not allocate.
  Verdict forward(std::span<uint8_t> frame);

  // The entry with the longest prefix of these 16 bytes, or null.
  const TableEntry* look_up(const uint8_t* address) const;

  const SwitchTable& table() const { return table_; }
  uint64_t forwarded() const { return dropped(SwitchDrop::none); }
  uint64_t dropped(SwitchDrop reason) const { return verdicts_[static_cast<size_t>(reason)]; }

 private:
  struct Key {
    uint64_t high = 0;
    uint64_t low = 0;
    bool operator==(const Key&) const = default;
  };
  struct Slot {
    Key key;
    uint32_t entry = kEmpty;
  };
  // The prefixes of one length, in an open hash table.
  struct Level {
    Key mask;
    std::vector<Slot> slots;
    Key key_of(const uint8_t* address) const;
    size_t position(Key key) const;  // of its slot, or of the empty one where it would go
  };
  static constexpr uint32_t kEmpty = ~0U;

  void index_prefixes(uint8_t length);
  Verdict decide(std::span<uint8_t> frame) const;
  uint32_t pick_port(const TableEntry& entry, std::span<const uint8_t> packet) const;

  SwitchTable table_;
  std::vector<Level> levels_;  // the longest first
  std::array<uint64_t, kSwitchDrops> verdicts_{};
};

}  // namespace mrc::fabric
