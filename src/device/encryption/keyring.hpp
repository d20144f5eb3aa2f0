#pragma once

#include <array>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "base/os/forks.hpp"
#include "device/encryption/packet_cipher.hpp"
#include "device/encryption/replay_window.hpp"
#include "device/planes/peers.hpp"
#include "softmrc/statistics.hpp"

namespace mrc::device {

// The keys of a device's encrypted QPs. It seals the packets that they send and opens those that they
// receive. An endpoint operation, which belongs to no QP, borrows the keys of one to the same peer.
class Keyring {
 public:
  // Both ends of a QP may start a key exchange at once, so it can have two sets of keys. The one that is
  // `called` at one end is `answered` at the other.
  enum class Slot : uint8_t { called, answered };

  struct Keys {
    engine::PeerId peer = 0;
    uint32_t peer_qpn = 0;
    Secret outbound;
    Secret inbound;
  };

  struct Opened {
    const uint8_t* payload = nullptr;  // good until the next packet; null if this one was refused and counted
    engine::PeerId peer = 0;
  };

  Keyring(Peers& peers, DeviceStatistics& statistics) : peers_(peers), statistics_(statistics) {}

  // The keys open packets from now on, beside any that the slot has. After confirm(), or once they have
  // opened a packet, they replace those and seal all that the QP sends.
  void install(uint32_t qpn, Slot slot, const Keys& keys);
  void confirm(uint32_t qpn, Slot slot);
  bool awaits_confirmation(uint32_t qpn, Slot slot) const;
  bool can_seal(uint32_t qpn) const;
  void remove(uint32_t qpn);

  // Marks `out` as encrypted if its peer needs that. Returns false if it must not be sent, for want of keys.
  bool prepare(engine::Outgoing& out);
  // Writes the packet that was last prepared, from its BTH on.
  void seal(const wire::Packet& packet, const uint8_t* payload, uint8_t* out);

  // `bytes` decoded as `packet`, which is marked as encrypted.
  Opened open(std::span<const uint8_t> bytes, wire::Packet& packet);

 private:
  struct Session {
    explicit Session(const Keys& keys) : outbound(keys.outbound), inbound(keys.inbound) {}

    PacketCipher outbound;
    PacketCipher inbound;
    ReplayWindow seen;
    uint64_t sent = 0;
  };

  struct Sessions {
    std::unique_ptr<Session> confirmed;
    std::unique_ptr<Session> unconfirmed;
  };

  struct Entry {
    std::array<Sessions, 2> slots;
    Session* sealing = nullptr;
    wire::Seal seal;  // as the peer knows that session
    engine::PeerId peer = 0;
  };

  Entry* find(uint32_t qpn);

  Peers& peers_;
  DeviceStatistics& statistics_;
  std::unordered_map<uint32_t, Entry> entries_;
  std::set<std::pair<engine::PeerId, uint32_t>> sealing_qps_;
  std::pair<uint32_t, Entry*> recent_{};
  Entry* prepared_ = nullptr;
  std::vector<uint8_t> scratch_;
  const unsigned fork_depth_ = fork_depth();
};

}  // namespace mrc::device
