#pragma once

#include <cstdint>
#include <span>

#include "fabric/routes/node_routes.hpp"

namespace mrc::device {

// What a frame may have beyond its IP MTU: an Ethernet header with a VLAN tag.
constexpr uint32_t kLinkHeaderRoom = 18;

// One end of a cable that carries whole Ethernet frames. NICs and software switches both use it.
// One thread at a time. Nothing blocks.
class FramePort {
 public:
  virtual ~FramePort() = default;

  // Fills the front of `out` and returns how many. The frames stay valid until the next call, and
  // finding none costs no system call.
  virtual size_t receive(std::span<std::span<const uint8_t>> out) = 0;

  // Room for the next frame, of at least the port's largest. Empty while the port is full.
  virtual std::span<uint8_t> reserve() = 0;
  virtual void commit(size_t size) = 0;
  // Sends what was committed. Returns false if some of it still waits and needs another call.
  virtual bool flush() = 0;

  // Asks for descriptor() to become readable when a frame arrives or the carrier changes.
  // Returns false if there is something to receive already. Ends the life of received frames too.
  virtual bool prepare_to_sleep() = 0;
  virtual int descriptor() const = 0;

  // Always true for a port whose interface the kernel reports on.
  virtual bool carrier() const = 0;
  // The IP MTU.
  virtual uint32_t mtu() const = 0;
  // How many frames can wait to be received, and how many were dropped for lack of that room.
  virtual uint32_t capacity() const = 0;
  virtual uint64_t overflows() = 0;

  // For a switch, where no kernel tells the NIC: its link has changed, or it had no room for a frame.
  virtual void set_carrier(bool /*up*/) {}
  virtual void count_overflow() {}
};

}  // namespace mrc::device
