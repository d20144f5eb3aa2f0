#pragma once

// Frames to and from bytes. Nothing here allocates.

#include <cstdint>
#include <optional>
#include <span>

#include "protocol/wire/frame.hpp"
#include "protocol/wire/packet_codec.hpp"

namespace mrc::wire {

// Not padded to Ethernet's minimum, which only a frame with an unknown opcode can fall short of.
uint32_t frame_size(const Frame& frame);

// Writes frame_size(frame) bytes, which `out` has room for, and returns that size. An empty payload
// stands for zeros. A trimmed frame is written as a switch leaves it, with the DSCP that it states,
// and an encrypted one with a blank trailer.
uint32_t encode_frame(const Frame& frame, std::span<uint8_t> out);

// The same up to the BTH, for a sender that encrypts the rest into place.
void encode_encapsulation(const Frame& frame, uint8_t* out);

struct ReceiveSettings {
  DscpMap dscps;
  std::optional<uint16_t> udp_port = kDefaultUdpPort;  // without one, any port counts as MRC's
  bool checks_tags = false;  // otherwise an encrypted frame is refused, since nothing here vouches for it
};

// `out` points into `bytes` afterwards. It is complete after bad_icrc too, for tools that show such frames.
// No iCRC vouches for a trimmed frame. Addresses and Segments Left are the caller's to judge.
DecodeStatus decode_frame(std::span<const uint8_t> bytes, const ReceiveSettings& settings, Frame& out);

// The length fields of a frame as they arrived. Trimming can leave each of them beyond the frame's end.
struct StatedLengths {
  uint32_t outermost_end = 0;  // from the start of the frame
  uint32_t ip_end = 0;
  uint16_t udp_length = 0;
};

// As far as a switch looks: through the UDP header, of any protocol.
DecodeStatus decode_encapsulation(std::span<const uint8_t> bytes, Encapsulation& out, StatedLengths& lengths);

}  // namespace mrc::wire
