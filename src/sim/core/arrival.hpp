#pragma once

#include <cstdint>

#include "base/core/time.hpp"

namespace mrc::sim {

// The most ports that a simulated switch can have.
constexpr unsigned kPortBits = 12;
constexpr uint32_t kMaxPorts = 1 << kPortBits;

// When a packet reaches a node, and by which port. No two packets at a node have the same one, so
// their order depends on nothing else.
class Arrival {
 public:
  Arrival() = default;

  static constexpr Arrival at(Ticks time, uint32_t port) {
    return Arrival{static_cast<uint64_t>(time.count()) << kPortBits | port};
  }
  // Senders that run in step would lose every tie to the lowest port, so each instant orders ports anew.
  static constexpr Arrival shuffled(Ticks time, uint32_t port) { return at(time, port ^ shuffle(time)); }

  constexpr Ticks time() const { return Ticks{static_cast<int64_t>(key_ >> kPortBits)}; }
  constexpr uint32_t port() const { return key_ % kMaxPorts; }
  constexpr uint32_t shuffled_port() const { return port() ^ shuffle(time()); }
  constexpr uint64_t key() const { return key_; }

 private:
  constexpr explicit Arrival(uint64_t key) : key_(key) {}
  static constexpr uint32_t shuffle(Ticks time) {
    return static_cast<uint32_t>(static_cast<uint64_t>(time.count()) * 0x9e3779b97f4a7c15 >>
                                 (64 - kPortBits));
  }

  uint64_t key_;
};

}  // namespace mrc::sim
