#include "device/links/frames/memory_port.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>

namespace mrc::device {
namespace {

FileDescriptor checked(int descriptor) {
  if (descriptor >= 0) return FileDescriptor(descriptor);
  throw system_failure(errno == EMFILE ? "making a shared-memory link (raise `ulimit -n`)"
                                       : "making a shared-memory link");
}

FileDescriptor duplicate(const FileDescriptor& descriptor) {
  return checked(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0));
}

// Memory that is too short, or that the other end could shorten, would kill us at a touch.
const MemoryCable& checked(const MemoryCable& cable) {
  struct stat status {};
  const int seals = fcntl(cable.memory.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(cable.memory.get(), &status) != 0 ||
      status.st_size != sizeof(CableLayout))
    throw Error("the memory of a shared-memory link is not sealed at the right size");
  if (cable.mtu < fabric::kMinFrameMtu || cable.mtu > fabric::kMaxFrameMtu) {
    throw Error(fmt::format("a shared-memory link has MTU {}, but {} to {} are possible", cable.mtu,
                            fabric::kMinFrameMtu, fabric::kMaxFrameMtu));
  }
  return cable;
}

// Whoever takes the flag down rings, so each sleep gets one ring at most.
void wake(CableLayout::Signals& sleeper, const FileDescriptor& doorbell) {
  if (sleeper.asleep.load() != 0 && sleeper.asleep.exchange(0) != 0) eventfd_write(doorbell.get(), 1);
}

}  // namespace

MemoryCable MemoryCable::make(uint32_t mtu) {
  MemoryCable cable{.memory = checked(memfd_create("mrc-link", MFD_CLOEXEC | MFD_ALLOW_SEALING)), .mtu = mtu};
  if (ftruncate(cable.memory.get(), sizeof(CableLayout)) != 0 ||
      fcntl(cable.memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
    throw system_failure("sizing a shared-memory link");
  for (FileDescriptor& doorbell : cable.doorbells) doorbell = checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  return cable;
}

MemoryPort::MemoryPort(const MemoryCable& cable, MemoryCable::End end, std::shared_ptr<const void> lease)
    : lease_(std::move(lease)),
      mtu_(checked(cable).mtu),
      mapping_(cable.memory.get(), sizeof(CableLayout), "a shared-memory link"),
      own_(layout().signals[end]),
      other_(layout().signals[1 - end]),
      reader_(layout().rings[end], mtu_ + kLinkHeaderRoom),
      writer_(layout().rings[1 - end], mtu_ + kLinkHeaderRoom),
      own_doorbell_(duplicate(cable.doorbells[end])),
      other_doorbell_(duplicate(cable.doorbells[1 - end])) {}

MemoryPort::~MemoryPort() { set_carrier(false); }

size_t MemoryPort::receive(std::span<std::span<const uint8_t>> out) {
  if (asleep_) wake_up();
  return reader_.read(out);
}

bool MemoryPort::flush() {
  if (writer_.publish()) wake(other_, other_doorbell_);
  return true;
}

void MemoryPort::wake_up() {
  asleep_ = false;
  if (own_.asleep.exchange(0) == 0) ++rings_due_;
}

bool MemoryPort::prepare_to_sleep() {
  reader_.release();
  if (!reader_.empty()) return false;
  if (asleep_) wake_up();
  if (eventfd_t rings = 0; rings_due_ > 0 && eventfd_read(own_doorbell_.get(), &rings) == 0)
    rings_due_ -= static_cast<int64_t>(std::min<uint64_t>(rings, rings_due_));
  asleep_ = true;
  own_.asleep.store(1);
  // A change while we were awake rang no bell.
  const bool up = carrier();
  return std::exchange(carrier_at_last_sleep_, up) == up && reader_.empty();
}

void MemoryPort::set_carrier(bool up) {
  other_.unplugged.store(up ? 0 : 1);
  wake(other_, other_doorbell_);
}

}  // namespace mrc::device
