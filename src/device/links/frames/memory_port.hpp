#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "base/os/file_descriptor.hpp"
#include "device/links/frames/frame_port.hpp"
#include "device/links/frames/mapping.hpp"
#include "device/links/frames/memory_ring.hpp"

namespace mrc::device {

// A link in shared memory. Its descriptors can be passed to another process.
struct MemoryCable {
  enum End : uint8_t { nic_end, switch_end };

  // Throws Error.
  static MemoryCable make(uint32_t mtu);

  FileDescriptor memory;
  std::array<FileDescriptor, 2> doorbells;  // each wakes one End
  uint32_t mtu = 0;
};

// What a cable's memory holds. The index is the End that receives.
struct CableLayout {
  struct alignas(MemoryRing::kCacheLine) Signals {
    std::atomic<uint32_t> asleep;
    std::atomic<uint32_t> unplugged;
    std::atomic<uint64_t> overflows;
  };

  std::array<Signals, 2> signals;
  std::array<MemoryRing, 2> rings;
};

// One end of a cable. It makes a system call only to wake the other end or after being woken.
// Destroying it takes the other end's carrier away.
class MemoryPort final : public FramePort {
 public:
  // The cable must be new, and is not needed afterwards. `lease` is kept for as long as the port.
  // Throws Error.
  MemoryPort(const MemoryCable& cable, MemoryCable::End end, std::shared_ptr<const void> lease = {});
  ~MemoryPort() override;

  size_t receive(std::span<std::span<const uint8_t>> out) override;
  std::span<uint8_t> reserve() override { return writer_.reserve(); }
  void commit(size_t size) override { writer_.commit(size); }
  bool flush() override;
  bool prepare_to_sleep() override;
  int descriptor() const override { return own_doorbell_.get(); }
  bool carrier() const override { return own_.unplugged.load() == 0; }
  uint32_t mtu() const override { return mtu_; }
  uint32_t capacity() const override { return RingWriter::capacity(mtu_ + kLinkHeaderRoom); }
  uint64_t overflows() override { return own_.overflows.load(std::memory_order_relaxed); }
  void set_carrier(bool up) override;
  void count_overflow() override { other_.overflows.fetch_add(1, std::memory_order_relaxed); }

 private:
  CableLayout& layout() const { return *reinterpret_cast<CableLayout*>(mapping_.data()); }
  void wake_up();

  std::shared_ptr<const void> lease_;
  uint32_t mtu_;
  Mapping mapping_;
  CableLayout::Signals& own_;
  CableLayout::Signals& other_;
  RingReader reader_;
  RingWriter writer_;
  FileDescriptor own_doorbell_;
  FileDescriptor other_doorbell_;
  bool asleep_ = false;
  bool carrier_at_last_sleep_ = true;
  int64_t rings_due_ = 0;  // begun by the other end, and not yet read from the doorbell
};

}  // namespace mrc::device
