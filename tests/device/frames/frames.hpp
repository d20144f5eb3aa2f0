#pragma once

#include <poll.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "device/links/frames/frame_port.hpp"
#include "protocol/wire/frame_codec.hpp"

namespace mrc::test {

using Bytes = std::vector<uint8_t>;

constexpr int kTimeoutMs = 60'000;

inline bool put(device::FramePort& port, const Bytes& frame) {
  const std::span<uint8_t> room = port.reserve();
  if (room.empty()) return false;
  std::copy(frame.begin(), frame.end(), room.begin());
  port.commit(frame.size());
  return true;
}

inline std::vector<Bytes> take_all(device::FramePort& port) {
  std::vector<Bytes> all;
  std::array<std::span<const uint8_t>, 7> frames;
  while (const size_t count = port.receive(frames)) {
    for (const auto frame : std::span(frames).first(count)) all.emplace_back(frame.begin(), frame.end());
  }
  return all;
}

inline bool rings(const device::FramePort& port, int timeout_ms = 0) {
  pollfd watched{port.descriptor(), POLLIN};
  return poll(&watched, 1, timeout_ms) == 1;
}

// Fewer only if the port stays silent for a minute.
inline std::vector<Bytes> await(device::FramePort& port, size_t count) {
  std::vector<Bytes> all;
  do {
    for (Bytes& frame : take_all(port)) all.push_back(std::move(frame));
  } while (all.size() < count && (!port.prepare_to_sleep() || rings(port, kTimeoutMs)));
  return all;
}

inline bool await_carrier(device::FramePort& port, bool wanted) {
  while (port.carrier() != wanted)
    if (port.prepare_to_sleep() && port.carrier() != wanted && !rings(port, kTimeoutMs)) return false;
  return true;
}

inline wire::Frame write_packet(uint32_t payload) {
  wire::Frame frame;
  frame.packet.bth.opcode = wire::Opcode::write_only;
  frame.packet.body = wire::Write{.payload_size = static_cast<uint16_t>(payload)};
  return frame;
}

inline Bytes encode(const wire::Frame& frame) {
  Bytes bytes(frame_size(frame));
  encode_frame(frame, bytes);
  return bytes;
}

}  // namespace mrc::test
