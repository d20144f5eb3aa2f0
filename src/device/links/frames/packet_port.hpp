#pragma once

#include <linux/if_packet.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/core/time.hpp"
#include "base/os/file_descriptor.hpp"
#include "device/links/frames/frame_port.hpp"
#include "device/links/frames/mapping.hpp"
#include "device/links/frames/port_claim.hpp"

namespace mrc::device {

// An interface's frames, through AF_PACKET rings. TPACKET_V2, because V3 holds frames back until a
// block fills or a timer fires. They pass the qdisc on their way out, because that is where tcpdump
// sees them.
class PacketPort final : public FramePort {
 public:
  struct Options {
    // For a NIC: receive only the frames for this UDP port. Without one, a switch gets them all.
    std::shared_ptr<const PortClaim> claim;
    // Kernel memory, taken at once.
    size_t receive_bytes = size_t{4} << 20;
    size_t send_bytes = size_t{1} << 20;
  };

  // Opens an interface of the calling thread's network namespace, which may be down. Takes some
  // tens of milliseconds, as does closing. Throws Error, or BadInput if there is no such interface.
  PacketPort(const std::string& interface, Options options);

  size_t receive(std::span<std::span<const uint8_t>> out) override;
  std::span<uint8_t> reserve() override;
  void commit(size_t size) override;
  // What an interface that is down cannot take is dropped.
  bool flush() override;
  bool prepare_to_sleep() override;
  int descriptor() const override { return socket_.get(); }
  bool carrier() const override { return true; }
  uint32_t mtu() const override { return mtu_; }
  uint32_t capacity() const override { return incoming_.slots; }
  uint64_t overflows() override;

 private:
  struct SlotRing {
    uint8_t* start = nullptr;
    uint32_t slot_size = 0;
    uint32_t slots_per_block = 0;
    uint32_t slots = 0;

    tpacket2_hdr& operator[](uint32_t slot) const;
    uint32_t after(uint32_t slot) const { return slot + 1 == slots ? 0 : slot + 1; }
    size_t bytes() const;
  };

  SlotRing request_ring(int which, size_t bytes, const std::string& interface) const;
  void release();
  void skip_sent();

  std::shared_ptr<const PortClaim> claim_;
  FileDescriptor socket_;
  std::optional<Mapping> mapping_;
  uint32_t mtu_ = 0;
  SlotRing incoming_;
  SlotRing outgoing_;
  uint32_t first_held_ = 0;
  uint32_t held_ = 0;
  uint32_t first_unsent_ = 0;
  uint32_t unsent_ = 0;
  uint32_t next_to_fill_ = 0;
  uint64_t overflows_ = 0;
  Time next_error_check_{};
};

// Makes the kernel finish checksums and segmentation before a frame leaves this interface of the
// calling thread's namespace. A veth whose peer is a switch's PacketPort needs it, or ordinary TCP
// arrives there without checksums and 64 KiB at a time. Throws Error.
void turn_off_send_offloads(const std::string& interface);

}  // namespace mrc::device
