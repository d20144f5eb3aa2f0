#include "tools/lab/patch_panel.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace mrc::lab {
namespace {

// Few enough for their copies to be in the cache still when they leave.
constexpr size_t kBatch = 16;
constexpr Duration kLinger = 2ms;

}  // namespace

PatchPanel::PatchPanel(uint32_t nic_ports) : doorbells_(epoll_create1(EPOLL_CLOEXEC)), sockets_(nic_ports) {
  if (!doorbells_) throw system_failure("creating an epoll descriptor");
}

void PatchPanel::exchange(uint32_t nic_port, std::unique_ptr<device::FramePort>& cable) {
  // Edge-triggered, so that a descriptor which stays readable cannot keep the fabric awake.
  epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {.u32 = nic_port}};
  if (cable && epoll_ctl(descriptor(), EPOLL_CTL_ADD, cable->descriptor(), &interest) != 0)
    throw system_failure("plugging in a NIC");
  Socket& socket = sockets_[nic_port];
  if (socket.cable) {
    socket.cable->flush();
    epoll_ctl(descriptor(), EPOLL_CTL_DEL, socket.cable->descriptor(), nullptr);
  }
  std::swap(socket.cable, cable);
  socket.active = socket.unflushed = false;
  std::erase(active_, nic_port);
  std::erase(unflushed_, nic_port);
  activate(nic_port);
}

void PatchPanel::set_carrier(uint32_t nic_port, bool carrier) {
  if (sockets_[nic_port].cable) sockets_[nic_port].cable->set_carrier(carrier);
}

void PatchPanel::activate(uint32_t nic_port) {
  Socket& socket = sockets_[nic_port];
  if (socket.cable && !std::exchange(socket.active, true)) active_.push_back(nic_port);
}

bool PatchPanel::feed(SwitchNetwork& network, Time now) {
  bool any = false;
  std::array<std::span<const uint8_t>, kBatch> frames;
  for (const uint32_t nic_port : active_) {
    if (!network.has_room(nic_port)) continue;
    Socket& socket = sockets_[nic_port];
    const size_t count = socket.cable->receive(frames);
    if (count == 0) continue;
    for (const std::span<const uint8_t> frame : std::span(frames).first(count)) network.send(nic_port, frame);
    network.advance(now);
    socket.last_frame = now;
    any = true;
  }
  return any;
}

bool PatchPanel::hand_over(uint32_t nic_port, std::span<const uint8_t> frame) {
  Socket& socket = sockets_[nic_port];
  if (!socket.cable) return false;
  std::span<uint8_t> room = socket.cable->reserve();
  if (room.empty()) {
    socket.cable->flush();
    room = socket.cable->reserve();
  }
  if (room.size() < frame.size()) {
    socket.cable->count_overflow();
    return false;
  }
  std::memcpy(room.data(), frame.data(), frame.size());
  socket.cable->commit(frame.size());
  if (!std::exchange(socket.unflushed, true)) unflushed_.push_back(nic_port);
  return true;
}

bool PatchPanel::flush() {
  std::erase_if(unflushed_, [this](uint32_t nic_port) {
    Socket& socket = sockets_[nic_port];
    socket.unflushed = !socket.cable->flush();
    return !socket.unflushed;
  });
  return unflushed_.empty();
}

template <class Predicate>
void PatchPanel::retire_if(Predicate wanted) {
  std::erase_if(active_, [&](uint32_t nic_port) {
    Socket& socket = sockets_[nic_port];
    socket.active = !(wanted(nic_port) && socket.cable->prepare_to_sleep());
    return !socket.active;
  });
}

void PatchPanel::answer_doorbells(Time now) {
  retire_if([&](uint32_t nic_port) { return now - sockets_[nic_port].last_frame > kLinger; });
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(descriptor(), events.data(), static_cast<int>(events.size()), 0);
  for (int index = 0; index < count; ++index) activate(events[index].data.u32);
}

bool PatchPanel::prepare_to_sleep(const SwitchNetwork& network) {
  const auto has_room = [&](uint32_t nic_port) { return network.has_room(nic_port); };
  retire_if(has_room);
  return std::none_of(active_.begin(), active_.end(), has_room);
}

}  // namespace mrc::lab
